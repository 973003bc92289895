package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/device/cuda"
)

// backendFlags are the flags that choose what runs a contraction.
type backendFlags struct {
	threads int
	kernels string
	device  string

	// localRank tells apart the processes on one machine, so that each takes another GPU.
	localRank int
	// memory is the device that apply has opened, or nil for the CPU.
	memory device.Memory
}

func (f *backendFlags) registerThreads(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.threads, "threads", 0, "use at most `N` threads (default: all cores)")
}

func (f *backendFlags) register(cmd *cobra.Command) {
	f.registerThreads(cmd)
	cmd.Flags().StringVar(&f.kernels, "kernels", "",
		"use the kernels `NAME`: "+strings.Join(cpu.SupportedKernels(), ", ")+", or gonum for its BLAS (default: the first)")
	cmd.Flags().StringVar(&f.device, "device", "cpu", "run on `DEVICE`: cpu, cuda, or cuda:N for GPU number N")
}

// apply makes the chosen CPU back end the default, and opens any chosen device.
func (f *backendFlags) apply() error {
	opts := cpu.Options{Threads: f.threads, Kernels: f.kernels}
	if f.kernels == "gonum" {
		opts.Kernels, opts.BLAS = "", gonum.Implementation{}
	}
	backend, err := cpu.New(opts)
	if err != nil {
		return usageError{err}
	}
	cpu.SetDefault(backend)
	if f.device == "" || f.device == "cpu" {
		return nil
	}
	if err := f.openGPU(); err != nil {
		return fmt.Errorf("--device %s: %w", f.device, err)
	}
	return nil
}

// openGPU leaves the GPU open until the process ends.
func (f *backendFlags) openGPU() error {
	kind, number, numbered := strings.Cut(f.device, ":")
	ordinal, err := strconv.ParseUint(number, 10, 16)
	switch {
	case kind != "cuda" || numbered && err != nil:
		return usagef("want cpu, cuda or cuda:N")
	case f.kernels != "":
		return usagef("--kernels is only for the CPU")
	}
	opts := cuda.Options{Device: int(ordinal)}
	if !numbered {
		gpus, err := cuda.Devices()
		if err != nil {
			return err
		}
		opts.Device = f.localRank % len(gpus)
	}
	gpu, err := cuda.Open(opts)
	if err == nil {
		f.memory = gpu
	}
	return err
}
