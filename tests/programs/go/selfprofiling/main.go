// Writes Go's own CPU, heap and goroutine profiles into the current directory.
package main

import (
	"context"
	"encoding/json"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

var kept [][]byte

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func create(name string) *os.File {
	file, err := os.Create(name)
	must(err)
	return file
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano())
}

func work(context.Context) {
	for round := 0; cpuTime() < 400*time.Millisecond; round++ {
		text, err := json.Marshal(map[string]any{"round": round, "numbers": make([]float64, 2000)})
		must(err)
		var value any
		must(json.Unmarshal(text, &value))
		kept = append(kept, text)
	}
}

func main() {
	runtime.MemProfileRate = 16 << 10
	must(pprof.StartCPUProfile(create("cpu.pb.gz")))
	pprof.Do(context.Background(), pprof.Labels("phase", "work"), work)
	pprof.StopCPUProfile()
	runtime.GC()
	for _, name := range []string{"heap", "allocs", "goroutine"} {
		must(pprof.Lookup(name).WriteTo(create(name+".pb.gz"), 0))
	}
}
