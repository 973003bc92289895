package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/operand"
	"github.com/tfx/tfx/cmd/tfx/internal/table"
)

// tableSetting is one use of a flag that says how to read a table.
type tableSetting struct {
	flag  table.Flag
	file  string // or "" for all tables
	value string
}

type tableSettings []tableSetting

func (s *tableSettings) register(cmd *cobra.Command) {
	for _, flag := range table.Flags {
		cmd.Flags().Func(flag.Name, flag.Usage, func(text string) error {
			at := strings.LastIndexByte(text, '=')
			*s = append(*s, tableSetting{flag, text[:max(at, 0)], text[at+1:]})
			return flag.Set(new(table.Options), text[at+1:])
		})
	}
}

func (s tableSetting) names(file string) bool {
	return s.file != "" && filepath.Clean(s.file) == filepath.Clean(file)
}

// options returns how to read each of the tables among operands.
func (s tableSettings) options(operands []string) func(file string) table.Options {
	candidates := map[string]bool{}
	for _, arg := range operands {
		if operand.MayBeTable(arg) {
			candidates[arg] = true
		}
	}
	return func(file string) (o table.Options) {
		if len(candidates) > 1 {
			o.Scope = shellWord(file) + "="
		}
		// A flag for one file prevails over one for all. The values have been checked.
		for _, own := range []bool{false, true} {
			for _, setting := range s {
				if own && setting.names(file) || !own && setting.file == "" {
					_ = setting.flag.Set(&o, setting.value)
				}
			}
		}
		return o
	}
}

// check refuses a setting that none of the tables has taken up.
func (s tableSettings) check(tables []string) error {
	for _, setting := range s {
		if len(tables) == 0 {
			return usagef("--%s is for text tables, and no operand is one", setting.flag.Name)
		}
		if setting.file != "" && !slices.ContainsFunc(tables, setting.names) {
			return usagef("--%s names %s, which is not one of the tables", setting.flag.Name, setting.file)
		}
	}
	return nil
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./+-]+$`)

// shellWord quotes text, if need be, so that a suggested flag can be pasted into a shell.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
