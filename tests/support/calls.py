"""Reads profiles of calls, and writes a large Go program that counts its own."""

from collections import Counter

from support.go import go

GO_FUNCTIONS, GO_CHAIN = 2000, 10
GO_MODULE = "example.com/counted.v2"


def counts(profile, depth=1):
    """Calls by function, or with a depth by (function, caller, ...)."""
    found = Counter()
    for sample in profile.samples:
        found[tuple(sample.names[:depth]) if depth > 1 else sample.names[0]] += sample.values[0]
    return found


def go_source():
    """Chains of functions with frames of all sizes, on fresh goroutines, whose stacks must grow."""
    yield f'package main\nimport ("fmt"; "sync"; "sync/atomic"; "{GO_MODULE}/part")'
    yield f"var calls [{GO_FUNCTIONS}]int64"
    for n in range(GO_FUNCTIONS):
        onward = f"f{n + 1}(i)" if (n + 1) % GO_CHAIN else "part.Last(i)"
        yield f"""//go:noinline
            func f{n}(i int) byte {{
                var pad [{(8, 200, 5000)[n % 7 // 3]}]byte
                atomic.AddInt64(&calls[{n}], 1)
                pad[i%8] = {onward}
                return pad[i%7]
            }}"""
    firsts = ", ".join(f"f{n}" for n in range(0, GO_FUNCTIONS, GO_CHAIN))
    yield f"""func small(i int) int {{ return i + 1 }}
        func main() {{
            var group sync.WaitGroup
            for chain, first := range []func(int) byte{{{firsts}}} {{
                for i := 0; i < 1+chain%3; i++ {{
                    group.Add(1)
                    go func(first func(int) byte, i int) {{ first(small(i)); group.Done() }}(first, i)
                }}
            }}
            group.Wait()
            fmt.Println(calls)
        }}"""


def build_counted_go(toolchain, folder, *flags):
    (folder / "part").mkdir()
    (folder / "go.mod").write_text(f"module {GO_MODULE}\ngo 1.18\n")
    (folder / "part/part.go").write_text(
        "package part\n//go:noinline\nfunc Last(i int) byte { return byte(i) }\n"
    )
    (folder / "main.go").write_text("\n".join(go_source()))
    go(toolchain, "build", "-buildvcs=false", "-o", "counted", *flags, cwd=folder)
    return folder / "counted"
