package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"math/big"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/report"
	"github.com/tfx/tfx/internal/base/textfile"
	"github.com/tfx/tfx/network/circuit"
	"github.com/tfx/tfx/network/formats"
	"github.com/tfx/tfx/network/solve"
)

type circuitFlags struct {
	problemFlags
	bits     string
	bitsFile string
	pauli    string
}

func circuitCommand() *cobra.Command {
	var f circuitFlags
	cmd := &cobra.Command{
		Use:   "circuit [flags] FILE",
		Short: "Compute amplitudes or an expectation value of a quantum circuit",
		Long: `Compute amplitudes or an expectation value of a circuit that starts from all zeros.

FILE is in OpenQASM 2 or in qsim's format. Character i of a bitstring is qubit i,
with registers in the order declared, and a * leaves that qubit open.`,
		Example: `  tfx circuit bell.qasm --bits 11
  tfx circuit bell.qasm --bits '**' --json
  tfx circuit sycamore.qsim --bits-file samples.txt --max-memory 8GiB
  tfx circuit qaoa.qasm --pauli 'Z0 Z5'`,
		Args:              oneFile("a circuit"),
		ValidArgsFunction: files("qasm", "qsim", "txt"),
		RunE:              f.run,
	}
	cmd.Flags().StringVar(&f.bits, "bits", "", "give the amplitude of `BITSTRING` (default: all zeros)")
	cmd.Flags().StringVar(&f.bitsFile, "bits-file", "", "give the amplitudes of the bitstrings in `FILE`, one on each line")
	cmd.Flags().StringVar(&f.pauli, "pauli", "", "give the expectation value of `STRING`, as in ZIIX or 'Z0 X3'")
	f.register(cmd)
	return cmd
}

func (f *circuitFlags) run(cmd *cobra.Command, args []string) error {
	if err := cmp.Or(atMostOne(cmd, "bits", "bits-file", "pauli"), atMostOneStdin(args[0], f.bitsFile)); err != nil {
		return err
	}
	c, err := formats.LoadCircuit(args[0])
	if err != nil {
		return err
	}
	bitstrings, given := []string{strings.Repeat("0", c.Qubits)}, cmd.Flags().Changed
	switch {
	case given("pauli"):
		return f.solve(cmd, func(ctx context.Context, opts solve.Options) (func(io.Writer) error, error) {
			value, err := c.Expectation(ctx, f.pauli, opts)
			return f.answer(map[string]any{"expectation": value}, fmt.Sprintf("%.12g\n", value)), err
		})
	case given("bits-file"):
		bitstrings, err = textfile.Load(f.bitsFile, func(r io.Reader) ([]string, error) { return formats.ReadBitstrings(r, c) })
	case given("bits"):
		if bitstrings[0], err = f.bits, c.CheckBits(f.bits); err != nil {
			err = usagef("--bits: %w", err)
		}
	}
	if err != nil {
		return err
	}
	return f.solve(cmd, func(ctx context.Context, opts solve.Options) (func(io.Writer) error, error) {
		amplitudes, err := c.Amplitudes(ctx, bitstrings, opts)
		return func(w io.Writer) error {
			if !f.json {
				return writeAmplitudeTable(w, amplitudes, c.Qubits)
			}
			return writeAmplitudeJSON(w, amplitudes, given("bits-file") || strings.Contains(f.bits, "*"))
		}, err
	})
}

// figures spells the real and imaginary parts of an amplitude, and its probability.
func figures(a circuit.Amplitude, digits int) (re, im, probability string) {
	part := func(x float64) string {
		return report.Decimal(new(big.Float).SetMantExp(big.NewFloat(x), a.Exponent), digits)
	}
	return part(real(a.Mantissa)), part(imag(a.Mantissa)), report.Decimal(a.Probability(), digits)
}

func writeAmplitudeTable(w io.Writer, amplitudes iter.Seq[circuit.Amplitude], qubits int) error {
	row := func(bits, re, im, probability string) error {
		_, err := fmt.Fprintf(w, "%s%s  %19s  %19s  %18s\n", bits, strings.Repeat(" ", max(qubits, len("bits"))-len(bits)), re, im, probability)
		return err
	}
	err := row("bits", "real", "imaginary", "probability")
	for a := range amplitudes {
		if err != nil {
			break
		}
		re, im, probability := figures(a, 12)
		err = row(a.Bits, re, im, probability)
	}
	return err
}

// writeAmplitudeJSON writes an object for each amplitude, in a list if there can be several.
func writeAmplitudeJSON(w io.Writer, amplitudes iter.Seq[circuit.Amplitude], list bool) error {
	before, end := fmt.Sprintf(`{"version":%d,`, report.ProblemVersion), "\n"
	if list {
		before, end = before+`"amplitudes":[`+"\n{", "\n]}\n"
	}
	for a := range amplitudes {
		re, im, probability := figures(a, -1)
		if _, err := fmt.Fprintf(w, `%s"bits":%q,"amplitude":[%s,%s],"probability":%s}`, before, a.Bits, re, im, probability); err != nil {
			return err
		}
		before = ",\n{"
	}
	_, err := io.WriteString(w, end)
	return err
}
