module solver
contains
  subroutine relax(x)
    real :: x
    call halve(x)
  contains
    subroutine halve(y)
      real :: y
      y = y / 2
    end subroutine
  end subroutine
end module
