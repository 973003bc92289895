package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/tensor"
)

// usageError is a fault of the command line itself, and not of a file or of the work.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// atMostOne refuses flags that exclude each other.
func atMostOne(cmd *cobra.Command, flags ...string) error {
	var given []string
	for _, name := range flags {
		if cmd.Flags().Changed(name) {
			given = append(given, "--"+name)
		}
	}
	if len(given) > 1 {
		return usagef("give only one of %s", strings.Join(given, " and "))
	}
	return nil
}

// dtypeFlag is a flag such as float32. It is 0 unless it is given.
type dtypeFlag struct{ tensor.DType }

func (d *dtypeFlag) Set(text string) (err error) {
	d.DType, err = tensor.ParseDType(text)
	return err
}

func (*dtypeFlag) String() string { return "" }
func (*dtypeFlag) Type() string   { return "dtype" }
