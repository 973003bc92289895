package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/textfile"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/formats/netjson"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// planFlags are the flags that choose a path and its slices.
type planFlags struct {
	optimize  string
	path      string
	plan      string
	slice     []string
	maxMemory byteCount
	semiring  dotgeneral.Semiring
	search    pathopt.Search
	rank      int // under MPI
}

func (f *planFlags) register(cmd *cobra.Command, optimizer string) {
	flags := cmd.Flags()
	flags.StringVar(&f.optimize, "optimize", optimizer, "find the path by `HOW`: "+strings.Join(pathopt.Names(), ", ")+"; or a path, as in '[[0,1],[0,1]]'")
	flags.StringVar(&f.path, "path", "", "follow the path in `FILE`: a list of steps, the output of tfx path --json, a tree of OMEinsum, or a file of the einsum benchmark")
	flags.StringVar(&f.plan, "plan", "", "follow the plan in `FILE`, from tfx path --save")
	flags.DurationVar(&f.search.Time, "time", 0, "search for `DURATION`, such as 30s (default: a fixed amount of work)")
	flags.Uint64Var(&f.search.Seed, "seed", 0, "seed the search with `N`")
	flags.StringSliceVar(&f.slice, "slice", nil, "slice these `LABELS`, as in i,j")
	flags.Var(&f.maxMemory, "max-memory", "slice until the peak memory is at most `BYTES`, such as 4GiB")
	registerGoal(cmd, &f.search)
}

// registerSemiring is for the commands whose arithmetic the user chooses.
func (f *planFlags) registerSemiring(cmd *cobra.Command) {
	cmd.Flags().TextVar(&f.semiring, "semiring", dotgeneral.Ordinary, "add and multiply as in `NAME`: max-plus, min-plus, max-times, log-sum-exp, or mod-P for a modulus P")
}

// registerGoal adds the flags that say which tree is the best.
func registerGoal(cmd *cobra.Command, s *pathopt.Search) {
	cmd.Flags().TextVar(&s.Objective, "objective", pathopt.Flops, "minimize `WHAT`: flops, size or time")
	cmd.Flags().Var((*elementCount)(&s.Limit.Size), "max-size", "slice until no step makes more than `ELEMENTS`, such as 2^30")
}

// options returns what the flags ask for n.
func (f *planFlags) options(cmd *cobra.Command, n network.Contraction) (opts einsum.Options, err error) {
	given := cmd.Flags().Changed
	if err := atMostOne(cmd, "optimize", "path", "plan"); err != nil {
		return opts, err
	}
	if err := n.Check(); err != nil {
		return opts, err
	}
	opts.MaxSize, opts.MaxMemory, opts.Semiring = f.search.Limit.Size, float64(f.maxMemory), f.semiring
	if opts.Sliced, err = n.Lookup(f.slice...); err != nil {
		return opts, fmt.Errorf("--slice: %w", err)
	}
	switch {
	case given("plan"):
		opts.Saved, err = einsum.LoadPlan(f.plan)
	case given("path"):
		var read einsum.Options
		file, choice := pathFile(f.path)
		read, err = textfile.Load(file, func(r io.Reader) (einsum.Options, error) { return netjson.ReadPath(r, n, choice) })
		opts.Path, opts.Sliced = read.Path, append(opts.Sliced, read.Sliced...)
	case strings.ContainsAny(f.optimize, "[("):
		if opts.Path, err = netjson.ParsePath(f.optimize); err != nil {
			err = usagef("--optimize: %q is not a path such as [[0,1],[0,1]]", f.optimize)
		}
	default:
		opts.Optimizer, err = f.optimizer(given, n.Specs)
		return opts, err
	}
	if err == nil && (given("time") || given("objective")) {
		err = usagef("--time and --objective are for a search, and the path is given")
	}
	return opts, err
}

// namedPath is a file of the einsum benchmark, and the name of one of its paths.
var namedPath = regexp.MustCompile(`(?is)^(.*\.json):(\w+)$`)

// pathFile returns the file in the value of --path, and any name of a path in it.
func pathFile(arg string) (file, choice string) {
	if parts := namedPath.FindStringSubmatch(arg); parts != nil {
		return parts[1], parts[2]
	}
	return arg, ""
}

func (f *planFlags) optimizer(given func(flag string) bool, operands []tensor.Spec) (pathopt.Optimizer, error) {
	name, settings := f.optimize, f.search
	if given("time") && settings.Time <= 0 {
		return nil, usagef("--time must be positive, not %v", settings.Time)
	}
	if !given("optimize") && (given("time") || given("objective")) {
		name = "search"
	}
	if pathopt.IgnoresBudget(name) && (given("time") || given("objective")) {
		return nil, usagef("--optimize %s takes no --time or --objective", name)
	}
	// A plan can search again with Auto, if the machine proves to be short of memory.
	if name == "auto" {
		return pathopt.Auto{Seed: settings.Seed}, nil
	}
	// A job gives each rank its own seed only for the optimizers that it knows.
	if name != "search" {
		settings.Seed += uint64(f.rank)
	}
	settings.Limit.Peak = math.Ceil(float64(f.maxMemory) / float64(promoted(operands).Size()))
	optimizer, err := pathopt.ByName(name, settings)
	if err != nil {
		return nil, usageError{err}
	}
	return optimizer, nil
}

// elementCount is a flag such as 1000000, 1e6 or 2^20.
type elementCount float64

func (c *elementCount) Set(text string) error {
	digits, power := strings.CutPrefix(strings.Replace(text, "**", "^", 1), "2^")
	n, err := strconv.ParseFloat(digits, 64)
	if power {
		n = math.Exp2(n)
	}
	if err != nil || !(n >= 1) || math.IsInf(n, 0) {
		return errors.New("want a count of at least 1, such as 1000000, 1e6 or 2^20")
	}
	*c = elementCount(n)
	return nil
}

func (c *elementCount) String() string { return fmt.Sprint(float64(*c)) }
func (*elementCount) Type() string     { return "count" }

// byteCount is a flag such as 500MB or 4GiB.
type byteCount float64

func (c *byteCount) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	// ParseBytes drops commas, and would take 1,5GB for 15GB.
	if err != nil || n == 0 || strings.Contains(text, ",") {
		return errors.New("want a size such as 500MB or 1.5GiB")
	}
	*c = byteCount(n)
	return nil
}

func (c *byteCount) String() string { return fmt.Sprint(float64(*c)) }
func (*byteCount) Type() string     { return "bytes" }
