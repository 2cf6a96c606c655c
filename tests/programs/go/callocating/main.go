// Calls malloc through cgo from goroutines whose stacks grow, and says how often.
package main

/*
#include <stdlib.h>
__attribute__((noinline)) static void churn_in_c(void) { void *volatile address = malloc(4096); free(address); }
*/
import "C"

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

var calls atomic.Int64

func descend(depth int) {
	C.churn_in_c()
	calls.Add(1)
	if depth > 0 {
		descend(depth - 1)
	}
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			descend(999)
			runtime.GC()
		}()
	}
	group.Wait()
	fmt.Println(calls.Load())
}
