package guest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/pathopt"
)

// endOfStep follows each step of a flat path.
const endOfStep = -1

// Options are those of tfx_options.
type Options struct {
	Optimizer, Minimize, Semiring string
	Seconds, MaxSize, MaxMemory   float64
	Seed                          uint64
	Runs                          uint
	Path, Sliced                  []int32
}

// SetThreads sets the threads of searches and of new plans. 0 is the default.
func SetThreads(n int) error {
	backend, err := cpu.New(cpu.Options{Threads: n})
	if err == nil {
		cpu.SetDefault(backend)
	}
	return err
}

func (o Options) forPlan() (opts einsum.Options, err error) {
	opts = einsum.Options{MaxSize: o.MaxSize, MaxMemory: o.MaxMemory, Sliced: widen(o.Sliced)}
	if opts.Semiring, err = dotgeneral.ParseSemiring(cmp.Or(o.Semiring, dotgeneral.Ordinary.String())); err != nil {
		return opts, err
	}
	if o.Path == nil {
		// The plan supplies the limit, in which it counts MaxMemory too.
		opts.Optimizer, err = o.optimizer(pathopt.Limit{}, pathopt.Time)
		return opts, err
	}
	if o.Optimizer != "" || o.Minimize != "" || o.Seconds != 0 {
		return opts, errors.New("give either a path or the settings of a search")
	}
	opts.Path = pathopt.Path{}
	for rest := widen(o.Path); len(rest) > 0; {
		end := slices.Index(rest, endOfStep)
		if end < 0 {
			return opts, fmt.Errorf("the last step of the path does not end with %d", endOfStep)
		}
		opts.Path, rest = append(opts.Path, rest[:end]), rest[end+1:]
	}
	return opts, nil
}

// optimizer returns one that minimizes the given objective, unless the options name another.
func (o Options) optimizer(limit pathopt.Limit, objective pathopt.Objective) (pathopt.Optimizer, error) {
	if !(o.Seconds >= 0 && o.Seconds < math.MaxInt64/float64(time.Second)) {
		return nil, fmt.Errorf("a search cannot take %v seconds", o.Seconds)
	}
	name, budgeted := o.Optimizer, o.Seconds > 0 || o.Minimize != ""
	if budgeted {
		name = cmp.Or(name, "search")
	}
	switch {
	case budgeted && pathopt.IgnoresBudget(name):
		return nil, fmt.Errorf("optimizer %q takes no time and no objective", name)
	case name == "" || name == "auto":
		return pathopt.Auto{Seed: o.Seed, Runs: o.Runs, Limit: limit}, nil
	case o.Minimize != "":
		if err := objective.UnmarshalText([]byte(o.Minimize)); err != nil {
			return nil, err
		}
	}
	budget := time.Duration(math.Ceil(o.Seconds * float64(time.Second)))
	threads := min(cpu.Default().Threads(), maxSearchThreads)
	return pathopt.ByName(name, pathopt.Search{Time: budget, Seed: o.Seed, Threads: threads, Objective: objective, Limit: limit})
}

// maxSearchThreads is the most that a pathopt.Search accepts.
const maxSearchThreads = 1024

func widen(list []int32) []int {
	if len(list) == 0 {
		return nil
	}
	return lists.Map(list, func(v int32) int { return int(v) })
}
