// Fills the runtime's heap, mutex, block and goroutine profiles. It takes commands on standard input, and
// answers each with a line.
package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	kept    [][]byte
	garbage []byte
	never   = make(chan int)
	turns   uint64
)

func inlinedBuffer(size int) []byte { return make([]byte, size) }

//go:noinline
func workKeep() {
	for i := 0; i < 500; i++ {
		kept = append(kept, inlinedBuffer(3000))
	}
}

//go:noinline
func workDiscard(depth int) {
	if depth > 0 {
		workDiscard(depth - 1)
		return
	}
	for i := 0; i < 20000; i++ {
		garbage = make([]byte, 100+i%3*200)
	}
}

//go:noinline
func workHold(lock *sync.Mutex, done *sync.WaitGroup) {
	for i := 0; i < 20; i++ {
		lock.Lock()
		time.Sleep(100 * time.Microsecond)
		lock.Unlock()
	}
	done.Done()
}

//go:noinline
func workReceive() {
	for i := 0; i < 5; i++ {
		<-time.After(time.Millisecond)
	}
}

func work() {
	var lock sync.Mutex
	var done sync.WaitGroup

	debug.SetGCPercent(-1) // what is live then stays as the collection at the end has found it
	workKeep()
	workDiscard(2)
	workDiscard(200)
	done.Add(4)
	for i := 0; i < 4; i++ {
		go workHold(&lock, &done)
	}
	done.Wait()
	workReceive()
	runtime.GC()
}

//go:noinline
func parkDeep(depth int) {
	if depth > 0 {
		parkDeep(depth - 1)
	}
	<-never
}

func inlinedNap() { time.Sleep(time.Hour) }

//go:noinline
func parkAsleep() { inlinedNap() }

//go:noinline
func parkInSyscall() {
	var pipe [2]int
	var one [1]byte

	for syscall.Pipe(pipe[:]) == nil {
		syscall.Read(pipe[0], one[:])
	}
}

//go:noinline
func parkLabelled(labels ...string) {
	pprof.Do(context.Background(), pprof.Labels(labels...), func(context.Context) { <-never })
}

//go:noinline
func spin() {
	for {
		atomic.AddUint64(&turns, 1)
	}
}

// Waits until so many goroutines are in each of these states.
func await(states map[string]int) {
	text := make([]byte, 1<<20)
	for state, count := range states {
		for strings.Count(string(text[:runtime.Stack(text, true)]), "["+state) < count {
			time.Sleep(time.Millisecond)
		}
	}
}

func park() {
	var many []string

	for i := 0; i < 12; i++ {
		many = append(many, fmt.Sprint("key", i), fmt.Sprint("value", i))
	}
	go parkLabelled(many...)
	for i := 0; i < 30; i++ {
		go parkLabelled("tenant", strconv.Itoa(i%3))
	}
	for i := 0; i < 7; i++ {
		go parkDeep(i * 3)
	}
	go parkAsleep()
	go parkInSyscall()
	await(map[string]int{"chan receive": 38, "sleep": 1, "syscall": 1})
}

func crowd(count int) {
	var started sync.WaitGroup

	started.Add(count)
	for i := 0; i < count; i++ {
		go func() {
			started.Done()
			parkDeep(0)
		}()
	}
	started.Wait()
}

// Each of these allocations is so large that it is sampled. Returns how many there were.
func churn(duration time.Duration) (count int) {
	for start := time.Now(); time.Since(start) < duration; count++ {
		garbage = make([]byte, 128<<10)
		time.Sleep(50 * time.Microsecond)
	}
	return count
}

func main() {
	runtime.MemProfileRate = 4096
	runtime.SetMutexProfileFraction(2)
	runtime.SetBlockProfileRate(1)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		command, argument, _ := strings.Cut(lines.Text(), " ")
		answer := "done"

		switch command {
		case "work":
			work()
		case "park":
			park()
		case "spin":
			go spin()
			for atomic.LoadUint64(&turns) == 0 {
				time.Sleep(time.Millisecond)
			}
		case "crowd":
			count, _ := strconv.Atoi(argument)
			crowd(count)
		case "churn":
			duration, _ := time.ParseDuration(argument)
			answer = strconv.Itoa(churn(duration))
		case "publish":
			answer = publish(argument)
		case "quit":
			fmt.Println("bye")
			return
		}
		fmt.Println(answer)
	}
}
