// Imports no profiling package, so that the linker turns the heap profile off. With an argument it turns
// all rates on again. It allocates, writes a line, and ends with its standard input.
package main

import (
	"os"
	"runtime"
)

var kept [][]byte

func main() {
	if len(os.Args) > 1 {
		runtime.MemProfileRate = 512 * 1024
		runtime.SetMutexProfileFraction(100)
		runtime.SetBlockProfileRate(1_000_000)
	}
	for i := 0; i < 4; i++ {
		kept = append(kept, make([]byte, 32<<20))
	}
	os.Stdout.WriteString("ready\n")
	os.Stdin.Read(make([]byte, 1))
}
