module solver
contains
  subroutine relax(x)
    real :: x
    x = x / 2
  end subroutine
end module
