// Hotcalls has calls that the compiler inlines only if a profile shows them to be hot.
package main

import "example.com/programs/internal/burn"

var sink uint64

// Both are above the inliner's ordinary budget.
func mix(x uint64) uint64 {
	x = (x ^ x>>11) * 1000003
	x = (x ^ x>>12) * 1000005
	x = (x ^ x>>13) * 1000007
	x = (x ^ x>>14) * 1000009
	x = (x ^ x>>15) * 1000011
	x = (x ^ x>>16) * 1000013
	x = (x ^ x>>17) * 1000015
	x = (x ^ x>>18) * 1000017
	x = (x ^ x>>19) * 1000019
	x = (x ^ x>>20) * 1000021
	x = (x ^ x>>21) * 1000023
	x = (x ^ x>>22) * 1000025
	return x
}

func stir(x uint64) uint64 {
	x = (x ^ x>>14) * 1000003
	x = (x ^ x>>15) * 1000005
	x = (x ^ x>>16) * 1000007
	x = (x ^ x>>17) * 1000009
	x = (x ^ x>>18) * 1000011
	x = (x ^ x>>19) * 1000013
	x = (x ^ x>>20) * 1000015
	x = (x ^ x>>21) * 1000017
	x = (x ^ x>>22) * 1000019
	x = (x ^ x>>23) * 1000021
	x = (x ^ x>>24) * 1000023
	x = (x ^ x>>25) * 1000025
	return x
}

type mixer struct{ rounds, spare int }

//go:noinline
func (m mixer) run() {
	for i := 0; i < m.rounds; i++ {
		sink = mix(sink + 1) // hot
	}
}

var someMixer interface{ run() } = mixer{rounds: 30000}

//go:noinline
func work() {
	someMixer.run()
	for i := 0; i < 30000; i++ {
		sink = stir(sink + 1) // hot
	}
}

func main() {
	sink = mix(sink) + stir(sink)
	burn.Run(burn.Phase{Name: "work", Work: work})
}
