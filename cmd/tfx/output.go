package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tfx/tfx/cmd/tfx/internal/chart"
	"github.com/tfx/tfx/internal/base/atomicfile"
)

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// checkTarget refuses a flag's file if it could not be written, or is one of inputs.
func checkTarget(flag, path string, inputs []string) error {
	if path == "" || path == stdout {
		return usagef("%s needs a file name", flag)
	}
	return cmp.Or(checkSpares(flag, path, inputs), atomicfile.Check(path))
}

// checkSpares refuses a flag's file if it is one of inputs.
func checkSpares(flag, path string, inputs []string) error {
	if target, err := os.Stat(path); err == nil && target.Mode().IsRegular() {
		for _, input := range inputs {
			if source, err := os.Stat(input); err == nil && os.SameFile(source, target) {
				return usagef("%s would overwrite the input %s", flag, input)
			}
		}
	}
	return nil
}

func checkPlot(path string, inputs []string) error {
	if !chart.Supports(extension(path)) {
		return usagef("--plot needs a file name that ends in .svg or .png, not %q", path)
	}
	return checkTarget("--plot", path, inputs)
}

// interruptible returns a context that a signal ends. Another Ctrl-C, a second or more
// later, ends the process, in case the work is stuck. Other repeats are ignored: a
// scheduler and mpirun may each send SIGTERM while a checkpoint is being written.
func interruptible() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	if signal.Notify(signals, os.Interrupt, syscall.SIGTERM); !underNohup {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		<-signals
		cancel()
		first := time.Now()
		for s := range signals {
			if s == os.Interrupt && time.Since(first) > time.Second {
				os.Exit(exitInterrupted)
			}
		}
	}()
	return ctx, func() {
		// After a signal the process is on its way out, and a repeat must not cut that short.
		if ctx.Err() == nil {
			signal.Stop(signals)
			close(signals)
		}
	}
}

var underNohup = signal.Ignored(syscall.SIGHUP)

func writeFile(path string, fill func(io.Writer) error) error {
	ctx, stop := interruptible()
	defer stop()
	return atomicfile.Write(ctx, path, fill)
}
