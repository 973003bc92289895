package main

import (
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/operand"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/atomicfile"
	"github.com/tfx/tfx/network/mpi"
)

// jobFlags are the flags that spread a contraction over time or over processes.
type jobFlags struct {
	checkpoint string
	every      time.Duration
	shard      shardFlag
	mpi        bool

	world *mpi.World // or nil without --mpi
}

func (f *jobFlags) register(cmd *cobra.Command) {
	f.registerCheckpoint(cmd)
	flags := cmd.Flags()
	flags.Var(&f.shard, "shard", "compute share `I/N` of the slices of --plan, and write it with -o for tfx merge")
	flags.BoolVar(&f.mpi, "mpi", false, "share the slices among the ranks that mpirun or srun has started")
}

func (f *jobFlags) registerCheckpoint(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.checkpoint, "checkpoint", "", "save the finished slices in `FILE`, and go on from it if it exists")
	flags.DurationVar(&f.every, "checkpoint-every", 0, "save them every `DURATION` (default: 1m, or 100 times what a save takes)")
}

func (f *jobFlags) checkCheckpoint(cmd *cobra.Command) error {
	switch given := cmd.Flags().Changed; {
	case given("checkpoint") && (f.checkpoint == "" || f.checkpoint == "-"):
		return usagef("--checkpoint needs a file name")
	case given("checkpoint-every") && !given("checkpoint"):
		return usagef("--checkpoint-every needs --checkpoint FILE")
	case given("checkpoint-every") && f.every <= 0:
		return usagef("--checkpoint-every must be positive, not %v", f.every)
	}
	return nil
}

// first reports whether this is the process that prints and writes.
func (f *jobFlags) first() bool { return f.world == nil || f.world.Rank() == 0 }

// job returns what the flags ask for.
func (f *einsumFlags) job(cmd *cobra.Command, operands []string) (job einsum.Job, err error) {
	given := cmd.Flags().Changed
	job = einsum.Job{Scaled: f.scaled, Checkpoint: f.checkpoint, Interval: f.every, Shard: f.shard.i, Shards: f.shard.n}
	if f.world != nil {
		job.Ranks = f.world
	}
	switch badCheckpoint := f.checkCheckpoint(cmd); {
	case given("emit") && (given("checkpoint") || given("shard") || f.mpi || f.grad):
		err = usagef("--emit does not run the contraction, so it takes no --checkpoint, --shard, --mpi or --grad")
	case badCheckpoint != nil:
		err = badCheckpoint
	case given("checkpoint") && given("output") && atomicfile.Same(f.checkpoint, f.output):
		err = usagef("--checkpoint and --output must be different files")
	case f.mpi && slices.Contains(operands, operand.Stdin):
		err = usagef("--mpi needs files, since only one rank gets standard input")
	case !given("shard"):
	case !given("plan") && !given("path") && !strings.ContainsAny(f.optimize, "[("):
		err = usagef("--shard needs --plan FILE, so that all shards slice alike; tfx path --save makes one")
	case f.explain:
	case !given("output"):
		err = usagef("--shard needs -o FILE, for tfx merge")
	case f.namesFormat():
		err = usagef("cannot write %s: a shard is not an array until it is merged, so name it .tfx", f.output)
	case f.first():
		err = checkTarget("--output", f.output, append(operands, f.plan, f.path))
	}
	return job, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// asRank calls run as a rank of an MPI job.
func (f *einsumFlags) asRank(cmd *cobra.Command, run func() error) error {
	err := mpi.Run(func(world *mpi.World) error {
		if f.world, f.rank = world, world.Rank(); !f.first() {
			cmd.SetOut(io.Discard)
			cmd.SetErr(io.Discard)
		}
		f.noteIdleCores(cmd)
		if f.localRank, _ = world.Node(); f.threads == 0 {
			f.threads = min(world.Cores(), runtime.GOMAXPROCS(0))
		}
		// Otherwise each message would wait for a kernel to be preempted.
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), f.threads+1))
		return run()
	})
	// Rank 0 has failed too, and the launcher would kill it before it said why.
	if !f.first() {
		return nil
	}
	return err
}

// noteIdleCores tells of a binding that keeps the ranks off half their node or more, unless
// they were not going to use it.
func (f *einsumFlags) noteIdleCores(cmd *cobra.Command) {
	used, usable := f.world.NodeCores()
	if 2*used > usable || f.device != "cpu" || f.explain || 0 < f.threads && f.threads <= f.world.Cores() {
		return
	}
	remedy := "give mpirun --bind-to none"
	switch {
	case os.Getenv("I_MPI_PIN_INFO") != "":
		remedy = "set I_MPI_PIN_DOMAIN=auto"
	case os.Getenv("OMPI_COMM_WORLD_SIZE")+os.Getenv("MPI_LOCALRANKID") == "" && os.Getenv("SLURM_STEP_ID") != "":
		remedy = "give srun a larger --cpus-per-task"
	}
	cmd.PrintErrf("tfx: the ranks on this machine are bound to %d of its %d cores; to use them all, %s, or start more ranks\n", used, usable, remedy)
}

// failAsRank ends an MPI job whose command line is wrong, and reports whether this rank
// is to say so. MPICH's launcher would wait for ever for one that left before MPI started.
func failAsRank(err error) (first bool) {
	first = true
	_ = mpi.Run(func(world *mpi.World) error { // err matters more than a want of MPI
		first = world.Rank() == 0
		return err
	})
	return first
}

// shardFlag is a flag such as 3/16.
type shardFlag struct{ i, n int }

func (s *shardFlag) Set(text string) error {
	before, after, _ := strings.Cut(text, "/")
	i, errI := strconv.Atoi(strings.TrimSpace(before))
	n, errN := strconv.Atoi(strings.TrimSpace(after))
	if errI != nil || errN != nil || i < 0 || i > n || n < 1 {
		return errors.New("want I/N, such as 3/16, with I from 0 to N-1 or from 1 to N")
	}
	*s = shardFlag{i, n}
	return nil
}

func (*shardFlag) String() string { return "" }
func (*shardFlag) Type() string   { return "shard" }
