// Imports no profiling package, so that the linker turns the heap profile off. With an argument it turns
// all rates on again. It allocates, writes a line, and ends with its standard input.
package main

import (
	"os"
	"runtime"
)

var kept [4][]byte

func main() {
	if len(os.Args) > 1 {
		runtime.SetMutexProfileFraction(100)
		runtime.SetBlockProfileRate(1_000_000)
		runtime.MemProfileRate = 512 * 1024
	}
	for i := range kept {
		kept[i] = make([]byte, 32<<20)
	}
	os.Stdout.WriteString("ready\n")
	os.Stdin.Read(make([]byte, 1))
}
