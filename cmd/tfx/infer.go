package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/internal/base/atomicfile"
	"github.com/tfx/tfx/internal/base/textfile"
	"github.com/tfx/tfx/network/formats/uai"
	"github.com/tfx/tfx/network/infer"
	"github.com/tfx/tfx/network/solve"
)

type inferFlags struct {
	problemFlags
	evidence string
	task     string
	output   string
}

func inferCommand() *cobra.Command {
	var f inferFlags
	cmd := &cobra.Command{
		Use:   "infer [flags] FILE",
		Short: "Do exact inference in a graphical model",
		Long: `Do exact inference in a graphical model in the UAI format. The tasks are:

  pr    the partition function, or the probability of the evidence, as its log10
  mar   the distribution of each variable, given the evidence
  map   the likeliest assignment of all the variables, and the log10 of its weight`,
		Example: `  tfx infer grid.uai
  tfx infer pedigree.uai --evidence pedigree.uai.evid --task mar --json
  tfx infer grid.uai --task map -o grid.uai.MAP`,
		Args:              oneFile("a model"),
		ValidArgsFunction: files("uai"),
		RunE:              f.run,
	}
	cmd.Flags().StringVar(&f.evidence, "evidence", "", "take the observed variables from `FILE`")
	cmd.Flags().StringVar(&f.task, "task", "pr", "do `TASK`: pr, mar or map")
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "also write the result to `FILE`, in the UAI format")
	f.register(cmd)
	return cmd
}

// An inference is the answer to a task, in each of its forms.
type inference struct {
	object map[string]any
	table  string
	uai    func(io.Writer) error
}

var inferenceTasks = map[string]func(context.Context, infer.Model, infer.Evidence, solve.Options) (inference, error){
	"pr": func(ctx context.Context, m infer.Model, e infer.Evidence, opts solve.Options) (inference, error) {
		log10Z, err := m.Log10Z(ctx, e, opts)
		return inference{map[string]any{"log10_z": log10Z}, fmt.Sprintf("log10 Z = %.12g\n", log10Z),
			func(w io.Writer) error { return uai.WritePR(w, log10Z) }}, err
	},
	"mar": func(ctx context.Context, m infer.Model, e infer.Evidence, opts solve.Options) (inference, error) {
		marginals, log10Z, err := m.Marginals(ctx, e, opts)
		table := fmt.Appendf(nil, "log10 Z = %.12g\nvariable  probability of each value\n", log10Z)
		for v, marginal := range marginals {
			table = fmt.Appendf(table, "%8d", v)
			for _, p := range marginal {
				table = fmt.Appendf(table, "  %11.6g", p)
			}
			table = append(table, '\n')
		}
		return inference{map[string]any{"log10_z": log10Z, "marginals": marginals}, string(table),
			func(w io.Writer) error { return uai.WriteMAR(w, marginals) }}, err
	},
	"map": func(ctx context.Context, m infer.Model, e infer.Evidence, opts solve.Options) (inference, error) {
		assignment, log10Max, err := m.MAP(ctx, e, opts)
		table := fmt.Appendf(nil, "log10 max = %.12g\nvariable  value\n", log10Max)
		for v, value := range assignment {
			table = fmt.Appendf(table, "%8d  %5d\n", v, value)
		}
		return inference{map[string]any{"log10_max": log10Max, "assignment": assignment}, string(table),
			func(w io.Writer) error { return uai.WriteMAP(w, assignment) }}, err
	},
}

func (f *inferFlags) run(cmd *cobra.Command, args []string) error {
	do, given := inferenceTasks[strings.ToLower(f.task)], cmd.Flags().Changed
	err := atMostOneStdin(args[0], f.evidence)
	switch {
	case do == nil:
		err = usagef("--task must be pr, mar or map, not %q", f.task)
	case given("output") && given("checkpoint") && atomicfile.Same(f.checkpoint, f.output):
		err = usagef("--checkpoint and --output must be different files")
	case given("output"):
		followed, _ := pathFile(f.path)
		err = cmp.Or(err, checkTarget("--output", f.output, []string{args[0], f.evidence, f.plan, followed}))
	}
	if err != nil {
		return err
	}
	model, err := textfile.Load(args[0], uai.Read)
	var evidence infer.Evidence
	if err == nil && given("evidence") {
		evidence, err = textfile.Load(f.evidence, func(r io.Reader) (infer.Evidence, error) { return uai.ReadEvidence(r, model) })
	}
	if err != nil {
		return err
	}
	var result inference
	err = f.solve(cmd, func(ctx context.Context, opts solve.Options) (_ func(io.Writer) error, err error) {
		result, err = do(ctx, model, evidence, opts)
		return f.answer(result.object, result.table), err
	})
	// The result is printed first, so that a failure to write the file does not lose it.
	if err != nil || f.explain || !given("output") {
		return err
	}
	return writeFile(f.output, result.uai)
}
