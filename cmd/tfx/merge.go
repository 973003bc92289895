package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/einsum"
)

func mergeCommand() *cobra.Command {
	var f resultFlags
	cmd := &cobra.Command{
		Use:   "merge [flags] SHARD...",
		Short: "Add up the shards of a job array",
		Long: `Add up the files that tfx einsum --shard wrote, and print the result or write it
to a file. Any shard that is missing, repeated, damaged or from another job is named.`,
		Example: `  tfx merge -o out.npy shard-*.tfx
  tfx merge --json shard-*.tfx`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("merge needs the files of the shards")
			}
			return nil
		},
		ValidArgsFunction: files("tfx"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(f.check(cmd), f.checkFile(), checkSpares("--output", f.output, args)); err != nil {
				return err
			}
			outcome, err := einsum.Merge(cmd.Context(), args...)
			if err != nil {
				return err
			}
			if err := cmp.Or(f.checkHolds(outcome.Scaled, outcome.Gradients != nil), f.checkShape(outcome.Value.Spec())); err != nil {
				return err
			}
			noteOverflow(cmd, outcome, nil)
			return f.deliver(cmd, outcome, nil)
		},
	}
	f.register(cmd)
	return cmd
}
