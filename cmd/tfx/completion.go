package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/table"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/pathopt"
)

func files(extensions ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(extensions, cobra.ShellCompDirectiveFilterFileExt)
}

func words(choices ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

// networks completes the name of a generator that has been begun, or else a file.
func networks(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
	const enough = 3 // letters to tell a generator from a file
	for _, name := range generate.Names() {
		if len(begun) >= enough && strings.HasPrefix(name, begun) {
			return []string{name + ":"}, cobra.ShellCompDirectiveNoSpace
		}
	}
	return files("json", "npz", "npy", "qasm", "qsim", "uai", "cnf")(cmd, args, begun)
}

// completeFlags tells shells what the flags of root's commands take. A flag's name has
// one meaning in all of them.
func completeFlags(root *cobra.Command) {
	byName := map[string]cobra.CompletionFunc{
		"output":     files("npy", "npz", "csv", "tsv", "txt", "json", "tfx", "mlir"),
		"checkpoint": files("tfx"),
		"path":       files("json", "txt"),
		"bits-file":  files("txt"),
		"evidence":   files("evid"),
		"task":       words("pr", "mar", "map"),
		"plan":       files("json"),
		"save":       files("json"),
		"save-tree":  files("json"),
		"plot":       files("svg", "png"),
		"dtype":      words("float32", "float64", "complex64", "complex128", "int32", "int64", "bool"),
		"device":     words("cpu", "cuda"),
		"emit":       words("stablehlo"),
		"kernels":    words(append(cpu.SupportedKernels(), "gonum")...),
		"objective":  words("flops", "size", "time"),
		"optimize":   words(pathopt.Names()...),
	}
	for _, flag := range table.Flags {
		byName[flag.Name] = words(flag.Values...)
	}
	// What has no completion of its own is a number or the like, and no file.
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	for _, cmd := range commands(root) {
		for name, complete := range byName {
			if cmd.Flags().Lookup(name) != nil {
				_ = cmd.RegisterFlagCompletionFunc(name, complete) // the flag exists, and has none yet
			}
		}
	}
}
