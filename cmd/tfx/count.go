package main

import (
	"context"
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/report"
	"github.com/tfx/tfx/internal/base/textfile"
	"github.com/tfx/tfx/network/formats/cnf"
	"github.com/tfx/tfx/network/solve"
)

func countCommand() *cobra.Command {
	var f problemFlags
	cmd := &cobra.Command{
		Use:   "count [flags] FILE",
		Short: "Count the models of a Boolean formula",
		Long: `Count the assignments that satisfy a formula in DIMACS CNF, exactly. If the file has
lines such as "c p weight -3 0.25 0", give the sum of their weights instead.`,
		Example: `  tfx count formula.cnf
  tfx count weighted.cnf --json --time 30s`,
		Args:              oneFile("a formula"),
		ValidArgsFunction: files("cnf", "dimacs"),
		RunE: func(cmd *cobra.Command, args []string) error {
			formula, err := textfile.Load(args[0], cnf.Read)
			if err != nil {
				return err
			}
			return f.solve(cmd, func(ctx context.Context, opts solve.Options) (func(io.Writer) error, error) {
				if formula.Weights == nil {
					count, err := formula.Count(ctx, opts)
					digits := count.String()
					return f.answer(map[string]any{"count": digits}, digits+"\n"), err
				}
				weight, err := formula.Weight(ctx, opts)
				if err != nil {
					return nil, err
				}
				return f.answer(map[string]any{"weight": json.Number(report.Decimal(weight, -1))}, report.Decimal(weight, 12)+"\n"), nil
			})
		},
	}
	f.register(cmd)
	return cmd
}
