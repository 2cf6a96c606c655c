# A numeric loop: heat spreads over a plate. With "profile", it prints the samples that Julia's own
# profiler has for each function.
using Profile

@noinline function relax!(next, plate)
    for j in 2:size(plate, 2)-1, i in 2:size(plate, 1)-1
        next[i, j] = (plate[i-1, j] + plate[i+1, j] + plate[i, j-1] + plate[i, j+1]) / 4
    end
end

@noinline function radiate!(plate)
    for i in eachindex(plate)
        plate[i] -= 1e-6 * sqrt(plate[i])
    end
end

@noinline function change(next, plate)
    total = 0.0
    for i in eachindex(plate)
        total += abs(next[i] - plate[i])
    end
    total
end

@noinline function simulate(steps)
    plate = [1.0 + (i * j) % 7 for i in 1:200, j in 1:200]
    total = 0.0
    for _ in 1:steps
        next = copy(plate)
        relax!(next, plate)
        radiate!(next)
        total += change(next, plate)
        plate = next
    end
    total
end

function print_own_profile()
    data, frames = Profile.retrieve(include_meta = false)
    counts = Dict{Symbol,Int}()
    on_stack = Set{Symbol}()
    for address in data
        if address != 0
            union!(on_stack, frame.func for frame in frames[address] if !frame.inlined)
        else
            foreach(name -> counts[name] = get(counts, name, 0) + 1, on_stack)
            empty!(on_stack)
        end
    end
    foreach(((name, count),) -> println(count, " ", name), counts)
end

simulate(1)
steps = parse(Int, ARGS[1])
if "profile" in ARGS
    @profile simulate(steps)
    print_own_profile()
else
    simulate(steps)
end
