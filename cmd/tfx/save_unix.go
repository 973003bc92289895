//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
)

// saveRequests delivers the signal with which schedulers warn that time is running out.
func saveRequests() <-chan os.Signal {
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, syscall.SIGUSR1)
	return requests
}
