//go:build !served

package main

import (
	"os"
	"runtime/pprof"
)

// Writes what /debug/pprof would answer, which saves compiling net/http. Returns the folder's URL.
func publish(folder string) string {
	for _, profile := range pprof.Profiles() {
		file, err := os.Create(folder + "/" + profile.Name())
		if err != nil || profile.WriteTo(file, 0) != nil || file.Close() != nil {
			panic("cannot write " + profile.Name())
		}
	}
	return "file://" + folder + "/"
}
