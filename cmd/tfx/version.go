package main

import (
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/device/cuda"
	"github.com/tfx/tfx/internal/base/hostmem"
)

// installationVersion is the version of the JSON of an installation.
const installationVersion = 1

// installation is this build of tfx on this machine.
type installation struct {
	Version   int      `json:"version"`
	Release   string   `json:"tfx"`
	Go        string   `json:"go"`
	Platform  string   `json:"platform"`
	Kernels   string   `json:"kernels"`
	Available []string `json:"available_kernels"`
	Threads   int      `json:"threads"`
	GPUs      []gpu    `json:"gpus"`
	GPUError  string   `json:"gpu_error,omitempty"`
}

type gpu struct {
	Device     string  `json:"device"`
	Name       string  `json:"name"`
	Memory     float64 `json:"memory_bytes"`
	Capability string  `json:"compute_capability"`
}

func versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Show the version, the kernels in use and the GPUs",
		Example: `  tfx version
  tfx version --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(inspect())
			}
			return inspect().writeText(cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print them as JSON")
	return cmd
}

func release() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(unknown)"
}

func inspect() installation {
	i := installation{
		Version: installationVersion, Release: release(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Kernels: cpu.Default().Kernels(), Available: cpu.SupportedKernels(), Threads: cpu.Default().Threads(), GPUs: []gpu{},
	}
	devices, err := cuda.Devices()
	if err != nil {
		i.GPUError = err.Error()
	}
	for n, d := range devices {
		i.GPUs = append(i.GPUs, gpu{fmt.Sprint("cuda:", n), d.Name, float64(d.Memory), fmt.Sprintf("%d.%d", d.Major, d.Minor)})
	}
	return i
}

func (i installation) writeText(w io.Writer) error {
	text := fmt.Sprintf("tfx %s, %s %s\nkernels: %s (available: %s)\nthreads: %d\n",
		i.Release, i.Go, i.Platform, i.Kernels, strings.Join(i.Available, ", "), i.Threads)
	for _, g := range i.GPUs {
		text += fmt.Sprintf("%s: %s, %s, compute capability %s\n", g.Device, g.Name, hostmem.FormatBytes(g.Memory), g.Capability)
	}
	if i.GPUError != "" {
		text += i.GPUError + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}
