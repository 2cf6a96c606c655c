// Formatting does gofmt's work over and over, on the files that $SOURCES matches.
package main

import (
	"go/format"
	"os"
	"path/filepath"

	"example.com/programs/internal/burn"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	var sources [][]byte
	for _, name := range must(filepath.Glob(os.Getenv("SOURCES"))) {
		sources = append(sources, must(os.ReadFile(name)))
	}
	burn.Run(burn.Phase{Name: "format", Work: func() {
		for _, source := range sources {
			must(format.Source(source))
		}
	}})
}
