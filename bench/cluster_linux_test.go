package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network/mpi"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

// cubic is a closed network on a random graph of degree 3, with bonds of size 2. Each
// tensor is an outer product of vectors, so the value is a product over the bonds.
type cubic struct {
	text     string
	expr     *einsum.Expr
	operands []*tensor.Tensor
	value    float64
}

func newCubic(n int) cubic {
	rng, c := rand.New(rand.NewPCG(1, 1)), cubic{value: 1}
	terms, vectors := make([]string, n), make([][]*tensor.Tensor, n)
	for pair := range slices.Chunk(rng.Perm(3*n), 2) {
		x := []float64{rng.Float64(), 1, 0.5, rng.Float64()}
		c.value *= x[0]*x[2] + x[1]*x[3]
		for end, leg := range pair {
			terms[leg/3] += string(rune(0x4e00 + pair[0]))
			vectors[leg/3] = append(vectors[leg/3], must(tensor.FromColMajor(x[2*end:2*end+2], 2)))
		}
	}
	for _, v := range vectors {
		c.operands = append(c.operands, must(einsum.Contract("i,j,k", v...)))
	}
	c.text = strings.Join(terms, ",") + "->"
	c.expr = must(einsum.Parse(c.text))
	return c
}

// buildCommand returns the path of a new build of tfx.
func buildCommand(b *testing.B) string {
	tfx := filepath.Join(b.TempDir(), "tfx")
	build := exec.Command("go", "build", "-o", tfx, "../cmd/tfx")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	must(build.Output())
	return tfx
}

// command builds tfx and writes the operands. It returns the function that runs tfx
// einsum on them, after the words of a launcher, and checks the value.
func (c cubic) command(b *testing.B) func(launcher []string, flags ...string) (time.Duration, *syscall.Rusage) {
	dir, operands := b.TempDir(), []string{c.text}
	tfx := buildCommand(b)
	for i, t := range c.operands {
		operands = append(operands, filepath.Join(dir, fmt.Sprint(i, ".npy")))
		must(0, npy.Save(b.Context(), operands[i+1], t))
	}
	return func(launcher []string, flags ...string) (time.Duration, *syscall.Rusage) {
		args := slices.Concat(launcher, []string{tfx, "einsum"}, flags, operands)
		cmd, start := exec.Command(args[0], args[1:]...), time.Now()
		out, err := cmd.Output()
		took, got := time.Since(start), math.NaN()
		if _, _ = fmt.Sscan(string(out), &got); err != nil || !(math.Abs(got/c.value-1) < 1e-11) {
			b.Fatalf("got %s and %v, want %v", out, err, c.value)
		}
		return took, cmd.ProcessState.SysUsage().(*syscall.Rusage)
	}
}

// BenchmarkMemoryLimit runs tfx einsum --max-memory 1GiB on a network that needs far more.
func BenchmarkMemoryLimit(b *testing.B) {
	c := newCubic(270)
	unsliced := must(einsum.NewPlan(b.Context(), c.expr, einsum.Specs(c.operands...), einsum.Options{})).PeakMemory()
	run := c.command(b)
	for b.Loop() {
		_, usage := run(nil, "--max-memory", "1GiB")
		b.ReportMetric(float64(usage.Maxrss)/(1<<20), "resident-GiB")
	}
	b.ReportMetric(unsliced/(1<<30), "unsliced-GiB")
}

func launcher(b *testing.B, ranks int) []string {
	words := strings.Fields(os.Getenv("TFX_MPIRUN"))
	if len(words) == 0 {
		b.Skip("TFX_MPIRUN is not set")
	}
	return append(words, "-n", fmt.Sprint(ranks))
}

func slicedPlan(b *testing.B, c cubic, size float64, threads int) *einsum.Plan {
	opts := einsum.Options{MaxSize: size, Backend: must(cpu.New(cpu.Options{Threads: threads}))}
	return must(einsum.NewPlan(b.Context(), c.expr, einsum.Specs(c.operands...), opts))
}

// BenchmarkRanks times whole commands of one rank and of two, with one thread each.
func BenchmarkRanks(b *testing.B) {
	launcher(b, 1)
	c, file := newCubic(260), filepath.Join(b.TempDir(), "plan.json")
	plan, run := slicedPlan(b, c, 1<<20, 1), c.command(b)
	must(0, plan.Save(b.Context(), file))
	best := []float64{math.Inf(1), math.Inf(1)}
	for b.Loop() {
		for i := range best {
			took, _ := run(launcher(b, i+1), "--mpi", "--threads", "1", "--plan", file)
			best[i] = min(best[i], took.Seconds())
		}
	}
	b.ReportMetric(best[0], "one-s")
	b.ReportMetric(best[1], "two-s")
	b.ReportMetric(best[0]/best[1], "speed-up")
	b.ReportMetric(math.Exp2(plan.Tree().Log2Slices()), "slices")
}

// outerSums returns a plan of as many slices as terms, whose result has n by n elements.
func outerSums(b *testing.B, n, depth, terms int) (*einsum.Plan, []*tensor.Tensor) {
	x, weights := random(b, tensor.Float64, n, depth), random(b, tensor.Float64, depth, terms)
	operands := []*tensor.Tensor{x, weights, x}
	opts := einsum.Options{Path: pathopt.Path{{0, 1}, {0, 1}}, Sliced: []int{'s'}, Backend: must(cpu.New(cpu.Options{Threads: 1}))}
	return must(einsum.NewPlan(b.Context(), must(einsum.Parse("ik,ks,jk->ij")), einsum.Specs(operands...), opts)), operands
}

// BenchmarkReduction times a job of two ranks that has next to nothing to compute: all
// the steps in which ranks agree, and the sum of the result and its broadcast.
func BenchmarkReduction(b *testing.B) {
	if os.Getenv("TFX_RANK") == "" {
		words := append(launcher(b, 2), "env", "TFX_RANK=1", os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkReduction$", "-test.benchtime=1x")
		for b.Loop() {
			for line := range strings.Lines(string(must(exec.Command(words[0], words[1:]...).Output()))) {
				var ms float64
				var unit string
				if _, figure, ok := strings.Cut(line, "figure "); ok && must(fmt.Sscan(figure, &ms, &unit)) == 2 {
					b.ReportMetric(ms, unit)
				}
			}
		}
		return
	}
	must(0, mpi.Run(func(world *mpi.World) error {
		for _, n := range []int{1, 1024} {
			plan, operands := outerSums(b, n, 1, 2)
			times := make([]float64, 31)
			for i := range times {
				start := time.Now()
				must(einsum.Job{Ranks: world}.Run(b.Context(), plan, operands...))
				times[i] = time.Since(start).Seconds()
			}
			if slices.Sort(times); world.Rank() == 0 {
				fmt.Printf("figure %g ms/%dB\n", 1000*times[len(times)/2], 8*n*n)
			}
		}
		return nil
	}))
}

// BenchmarkCheckpoints compares Plan.Run with a job that saves every second, in turns,
// by the best time of each. The job's time includes the hashes, and the first and last
// saves. As that difference is easily lost in noise, it also times the saves themselves.
func BenchmarkCheckpoints(b *testing.B) {
	compare := func(b *testing.B, plan *einsum.Plan, operands []*tensor.Tensor) {
		job := einsum.Job{Checkpoint: filepath.Join(b.TempDir(), "run.tfx"), Interval: time.Second}
		plain, saved := math.Inf(1), math.Inf(1)
		for b.Loop() {
			start := time.Now()
			must(plan.Run(b.Context(), operands...))
			plain, start = min(plain, time.Since(start).Seconds()), time.Now()
			must(job.Run(b.Context(), plan, operands...))
			saved = min(saved, time.Since(start).Seconds())
			must(0, os.Remove(job.Checkpoint))
		}
		// At so short an interval, one wait and one save lie between two reports.
		var reports []time.Time
		job.Interval, job.Progress = 100*time.Millisecond, func(einsum.Progress) { reports = append(reports, time.Now()) }
		must(job.Run(b.Context(), plan, operands...))
		gaps := len(reports) - 2
		save := (reports[gaps].Sub(reports[0])/time.Duration(gaps) - job.Interval).Seconds()
		b.ReportMetric(1000*save, "ms/save")
		b.ReportMetric(100*save/time.Minute.Seconds(), "%-of-default-interval")
		b.ReportMetric(plain, "plain-s")
		b.ReportMetric(100*(saved/plain-1), "%-if-every-second")
	}
	b.Run("scalar", func(b *testing.B) {
		c := newCubic(240)
		compare(b, slicedPlan(b, c, 1<<18, 1), c.operands)
	})
	b.Run("8MiB", func(b *testing.B) {
		plan, operands := outerSums(b, 1024, 256, 600)
		compare(b, plan, operands)
	})
}
