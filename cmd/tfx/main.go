// Tfx contracts tensor networks from the command line. Run "tfx help" for its
// commands, which docs/reference/cli.md describes in full.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
)

// Exit codes.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() { os.Exit(run()) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tfx",
		Short: "Contract tensor networks",
		Long: `Contract tensor networks, and find the order in which to do it.

Results go to standard output, and messages and progress to standard error. The
exit code is 0 on success, 1 if a file or the work fails, 2 if the command line
is wrong, and 130 after a signal.`,
		Example: `  tfx einsum 'ij,jk->ik' '[[1,2],[3,4]]' '[[5,6],[7,8]]'
  tfx einsum -o c.csv 'ij,jk->ik' a.csv b.npy
  tfx path 'ij,jk,kl->il' 100x2 2x100 100x4
  tfx help einsum`,
		Version:       release(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.Flags().Bool("version", false, "print the release") // with no -v, as cobra's own has
	root.SetVersionTemplate("tfx {{.Version}}\n")
	root.AddCommand(einsumCommand(), mergeCommand(), pathCommand(), circuitCommand(), inferCommand(), countCommand(), benchCommand(), versionCommand())
	completeFlags(root)
	return root
}

// commands returns cmd and all those under it.
func commands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, commands(sub)...)
	}
	return all
}

func run() int {
	root := rootCommand()
	// Cobra runs this only once it has accepted the command line.
	var understood bool
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }

	cmd, err := root.ExecuteC()
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "tfx: interrupted")
		return exitInterrupted
	case !understood && slices.Contains(os.Args, "--mpi") && !failAsRank(err):
		return 0
	case !understood || misused:
		fmt.Fprintf(os.Stderr, "tfx: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintln(os.Stderr, "tfx:", err)
	return exitFailure
}
