// Phases visits each place where the Go runtime leaves a goroutine's stack or hides a frame.
package main

import (
	"context"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"

	"example.com/programs/internal/burn"
)

var sink uint64

//go:noinline
func spin(rounds int) {
	x := sink
	for i := 0; i < rounds; i++ {
		x = x*6364136223846793005 + 1
	}
	sink = x
}

func inner() { // starts inner
	spin(500000) // calls spin
}

func middle() { // starts middle
	inner() // calls inner
}

//go:noinline
func inlined() { // starts inlined
	middle() // calls middle
}

type worker struct{ rounds, spare int }

//go:noinline
func (w worker) work() { spin(w.rounds) }

// A call of a value's method through an interface passes through a wrapper.
var someWorker interface{ work() } = worker{rounds: 500000}

func wrapped() { someWorker.work() }

//go:noinline
func descend(depth int, bottom func()) {
	var ballast [128]uint64
	if ballast[depth%len(ballast)] = sink; depth == 0 {
		bottom()
		return
	}
	descend(depth-1, bottom)
	sink += ballast[sink%128]
}

func deep() { descend(100, func() { spin(500000) }) }

func grow() {
	done := make(chan bool)
	go descend(40, func() { done <- true })
	<-done
}

var garbage [64][]*int

func allocate() {
	for i := range garbage {
		garbage[i] = make([]*int, 8192)
	}
}

func clock() {
	for i := 0; i < 10000; i++ {
		sink += uint64(time.Now().Nanosecond())
	}
}

func yield() {
	for i := 0; i < 2000; i++ {
		runtime.Gosched()
	}
}

func signal() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pid, tid := syscall.Getpid(), syscall.Gettid()
	for i := 0; i < 500; i++ {
		if err := syscall.Tgkill(pid, tid, syscall.SIGURG); err != nil {
			panic(err)
		}
	}
}

var nowhere *uint64

func rescue() {
	spin(500000)
	_ = recover()
}

func fault() {
	defer rescue()
	sink = *nowhere // faults
}

// More labels than one bucket of a map holds, one that is too long and one that everprof sets too.
func labelled() {
	pairs := []string{"long", strings.Repeat("x", 300), "pid", "mine"}
	for _, key := range "abcdefg" {
		pairs = append(pairs, string(key), strings.ToUpper(string(key)))
	}
	outer := pprof.WithLabels(context.Background(), pprof.Labels("phase", "labelled"))
	pprof.Do(outer, pprof.Labels(pairs...), func(context.Context) { spin(500000) })
}

func main() {
	burn.Run([]burn.Phase{
		{Name: "inlined", Work: inlined},
		{Name: "wrapped", Work: wrapped},
		{Name: "deep", Work: deep},
		{Name: "grow", Work: grow},
		{Name: "allocate", Work: allocate},
		{Name: "clock", Work: clock},
		{Name: "yield", Work: yield},
		{Name: "signal", Work: signal},
		{Name: "fault", Work: fault},
		{Name: "labelled", Work: labelled},
	}...)
}
