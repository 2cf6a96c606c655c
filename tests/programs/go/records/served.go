//go:build served

package main

import (
	"net"
	"net/http"
	_ "net/http/pprof"
)

// Returns the URL under which the profiles are.
func publish(string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go http.Serve(listener, nil)
	return "http://" + listener.Addr().String() + "/debug/pprof/"
}
