# A known call chain with a 50/30/20 split. With "wait", it compiles and then waits for a line.
@noinline function spin(steps, x)
    while steps > 0
        x = x * 0x5851f42d4c957f2d + (x >> 7)
        steps -= 1
    end
    x
end

@noinline fifty(steps, x) = spin(5steps, x) + 1
@noinline thirty(steps, x) = spin(3steps, x) + 2
@noinline twenty(steps, x) = spin(2steps, x) + 3

@noinline function rounds(count, x)
    for _ in 1:count
        x = fifty(200_000, x)
        x = thirty(200_000, x)
        x = twenty(200_000, x)
    end
    x
end

rounds(1, UInt64(1))
if "wait" in ARGS
    println("ready")
    readline()
end
println(rounds(600, UInt64(1)))
