package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tfx/tfx/cmd/tfx/internal/report"
	"github.com/tfx/tfx/cmd/tfx/internal/table"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/atomicfile"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

const (
	// maxShown is the most elements that are printed in full.
	maxShown = 1000
	// soleArray is NumPy's name for an array that is saved without one.
	soleArray = "arr_0"
	// stdout is the name of standard output.
	stdout = "-"
)

// resultFlags are the flags that say where a result goes, and in what form.
type resultFlags struct {
	output    string
	json, csv bool
}

func (f *resultFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write the result to `FILE`: .npy, .npz, .csv, .tsv, .txt or .json, or - for .npy on standard output")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the whole result as JSON")
	cmd.Flags().BoolVar(&f.csv, "csv", false, "print the whole result as CSV")
}

// delimiter returns what stands between the cells, or 0 if the result is not to be a table.
func (f *resultFlags) delimiter() byte {
	if f.csv {
		return ','
	}
	return table.Delimiter(f.output)
}

func (f *resultFlags) asJSON() bool { return f.json || extension(f.output) == ".json" }

// namesFormat reports whether the output is named as a file of arrays.
func (f *resultFlags) namesFormat() bool {
	ext := extension(f.output)
	return ext == ".npy" || ext == ".npz" || ext == ".csv" || ext == ".tsv" || ext == ".json"
}

// check refuses flags that contradict each other.
func (f *resultFlags) check(cmd *cobra.Command) error {
	if cmd.Flags().Changed("output") && f.output == "" {
		return usagef("--output needs a file name, or - for standard output")
	}
	return atMostOne(cmd, "output", "json", "csv")
}

// checkFile refuses a file that could not be written, before the work is done.
func (f *resultFlags) checkFile() error {
	switch {
	case f.output == "":
		return nil
	case f.output != stdout:
		return atomicfile.Check(f.output)
	case term.IsTerminal(int(os.Stdout.Fd())):
		return usagef("--output - writes binary data, and standard output is a terminal")
	}
	return nil
}

// holdsSeveral reports whether the form has room for more than one array.
func (f *resultFlags) holdsSeveral() bool {
	return f.output == "" && !f.csv || f.asJSON() || extension(f.output) == ".npz"
}

// checkHolds refuses a form with one array for an outcome of several.
func (f *resultFlags) checkHolds(scaled, gradients bool) error {
	switch {
	case f.holdsSeveral():
	case scaled:
		return usagef("--scaled writes a mantissa and an exponent, so name the output .npz, or use JSON")
	case gradients:
		return usagef("--grad writes the value and its gradients, so name the output .npz, or use JSON")
	}
	return nil
}

// checkShape refuses a form that cannot hold such a result.
func (f *resultFlags) checkShape(result tensor.Spec) error {
	if f.delimiter() == 0 {
		return nil
	}
	return table.Check(result)
}

// deliver writes or prints an outcome that has passed the checks, and any assignment.
func (f *resultFlags) deliver(cmd *cobra.Command, o *einsum.Outcome, a *report.Assignment) error {
	switch {
	case f.asJSON():
		return f.write(cmd, func(w io.Writer) error { return report.WriteOutcome(w, o, a) })
	case f.delimiter() != 0:
		return f.write(cmd, func(w io.Writer) error { return table.Write(w, o.Value, f.delimiter()) })
	case extension(f.output) == ".npz":
		return saveArchive(f.output, o, a)
	case f.output != "":
		return f.write(cmd, func(w io.Writer) error { return npy.Write(w, o.Value) })
	}
	var suffix string
	if o.Scaled {
		suffix = fmt.Sprintf(" * 2^%d", o.Exponent)
	}
	err := show(cmd, "", o.Value, suffix)
	for i, g := range o.Gradients {
		if g != nil && err == nil {
			err = show(cmd, gradientName(i)+":\n", g, suffix)
		}
	}
	if a != nil && err == nil {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), a)
	}
	return err
}

func (f *resultFlags) write(cmd *cobra.Command, fill func(io.Writer) error) error {
	if f.output == "" || f.output == stdout {
		return fill(cmd.OutOrStdout())
	}
	return writeFile(f.output, fill)
}

func gradientName(operand int) string { return fmt.Sprint("grad_", operand) }

func saveArchive(path string, o *einsum.Outcome, a *report.Assignment) (err error) {
	arrays := map[string]*tensor.Tensor{soleArray: o.Value}
	if o.Scaled {
		arrays = map[string]*tensor.Tensor{"mantissa": o.Value, "exponent": tensor.Scalar(int64(o.Exponent))}
	}
	for i, g := range o.Gradients {
		if g != nil {
			arrays[gradientName(i)] = g
		}
	}
	if a != nil {
		if arrays["assignment"], err = a.Tensor(); err != nil {
			return err
		}
	}
	ctx, stop := interruptible()
	defer stop()
	return npy.SaveArchive(ctx, path, arrays)
}

func show(cmd *cobra.Command, prefix string, result *tensor.Tensor, suffix string) error {
	format := "%s%+v%s\n"
	if result.Len() > maxShown {
		format = "%s%v%s\n"
		defer cmd.PrintErrf("tfx: showing part of a result of %v; use -o FILE.npy to get all of it\n", result.Spec())
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), format, prefix, result, suffix)
	return err
}
