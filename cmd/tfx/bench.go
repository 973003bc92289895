package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/timing"
	"github.com/tfx/tfx/internal/base/textfile"
)

func benchCommand() *cobra.Command {
	bench := &cobra.Command{
		Use:   "bench",
		Short: "Measure speed",
		Example: `  tfx bench run cases.jsonl --threads 2
  tfx bench paths lattice:24x24 regular:200`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	bench.AddCommand(benchRunCommand(), benchPathsCommand())
	return bench
}

type benchRunFlags struct {
	backendFlags
	json bool
	only string
}

func benchRunCommand() *cobra.Command {
	var f benchRunFlags
	cmd := &cobra.Command{
		Use:   "run CASES.jsonl",
		Short: "Time the contractions in a file",
		Long: `Time the contractions in a file, on random operands.

Each line of the file is a case, in which dtype, path and semiring are optional:

  {"name": "chain", "format_string": "ij,jk,kl->il", "shapes": [[64,64],[64,64],[64,64]],
   "dtype": "float64", "path": [[0,1],[0,1]], "semiring": "max-plus"}`,
		Example: `  tfx bench run cases.jsonl --threads 2 --json
  echo '{"format_string": "ij,jk->ik", "shapes": [[512,512],[512,512]]}' | tfx bench run -`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: files("jsonl"),
		RunE:              func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	cmd.Flags().BoolVar(&f.json, "json", false, "print a line of JSON for each case")
	cmd.Flags().StringVar(&f.only, "only", "", "run only the cases whose name contains `TEXT`")
	f.register(cmd)
	return cmd
}

func (f *benchRunFlags) run(cmd *cobra.Command, file string) error {
	if err := f.apply(); err != nil {
		return err
	}
	text, err := textfile.Load(file, textfile.Read)
	if err != nil {
		return err
	}
	cases, err := timing.Parse(text)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	var timed int
	for _, c := range cases {
		if !strings.Contains(c.Name, f.only) {
			continue
		}
		r, err := c.Time(f.memory)
		if err != nil {
			return fmt.Errorf("%s: case %q: %w", file, c.Name, err)
		}
		if f.json {
			err = json.NewEncoder(cmd.OutOrStdout()).Encode(r)
		} else {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%-40s %-10s %10.4g ms %8.3g Gmadd/s   planned in %.3g ms\n",
				r.Name, r.DType, r.Seconds*1e3, r.MultiplyAdds/r.Seconds/1e9, r.PlanSeconds*1e3)
		}
		if err != nil {
			return err
		}
		timed++
	}
	if timed == 0 {
		return fmt.Errorf("%s: no case to run", file)
	}
	return nil
}
