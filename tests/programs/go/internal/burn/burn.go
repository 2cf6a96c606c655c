// Package burn spends CPU time, with or without Go's own profiler watching.
package burn

import (
	"context"
	"flag"
	"os"
	"runtime/pprof"
	"syscall"
	"time"
)

var (
	span    = flag.Duration("each", 150*time.Millisecond, "CPU time of each phase")
	profile = flag.String("profile", "", "where runtime/pprof writes its profile")
)

// Phase is a piece of work that takes about a millisecond.
type Phase struct {
	Name string
	Work func()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func repeat(phase Phase) {
	pprof.Do(context.Background(), pprof.Labels("phase", phase.Name), func(context.Context) {
		for end := cpuTime() + *span; cpuTime() < end; {
			phase.Work()
		}
	})
}

// Run repeats the phases that the command line names, or else all, each under the label "phase".
func Run(phases ...Phase) {
	flag.Parse()
	if *profile != "" {
		file, err := os.Create(*profile)
		check(err)
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	wanted := map[string]bool{}
	for _, name := range flag.Args() {
		wanted[name] = true
	}
	for _, phase := range phases {
		if len(wanted) == 0 || wanted[phase.Name] {
			repeat(phase)
		}
	}
}
