// Mixed calls back and forth between Go and C.
package main

// #cgo CFLAGS: -O2
// #include "native.h"
import "C"

import "example.com/programs/internal/burn"

var sink uint64

//go:noinline
func spin() {
	x := sink
	for i := 0; i < 500000; i++ {
		x = x*6364136223846793005 + 1
	}
	sink = x
}

//export goBetween
func goBetween(depth C.int) {
	switch depth {
	case 0:
		spin()
		C.c_spin()
	default:
		C.c_between(depth - 1)
	}
}

func call()     { C.c_spin() }
func callback() { C.c_between(1) }
func thread()   { C.c_in_thread() }

func crossing() {
	for i := 0; i < 10000; i++ {
		C.c_nothing()
	}
}

func main() {
	burn.Run([]burn.Phase{
		{Name: "call", Work: call},
		{Name: "callback", Work: callback},
		{Name: "thread", Work: thread},
		{Name: "crossing", Work: crossing},
	}...)
}
