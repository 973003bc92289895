package einsum_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

// problemOf gives an explicit expression operands whose sizes are the digits of a number.
// An ellipsis stands for one axis.
func problemOf(text string, digits uint64) (p problem) {
	var names []rune
	label := func(name rune) int {
		if !slices.Contains(names, name) {
			names, p.sizes = append(names, name), append(p.sizes, 1)
		}
		return slices.Index(names, name)
	}
	inputs, output, _ := strings.Cut(strings.ReplaceAll(text, "...", "."), "->")
	for term := range strings.SplitSeq(inputs, ",") {
		var labels, shape []int
		for _, name := range term {
			l, size := label(name), int(digits%3)
			if labels, shape, digits = append(labels, l), append(shape, size), digits/3; size != 1 {
				p.sizes[l] = size
			}
		}
		p.inputs, p.operands = append(p.inputs, labels), append(p.operands, counting(shape...))
	}
	for _, name := range output {
		if slices.Contains(names, name) {
			p.output = append(p.output, label(name))
		}
	}
	p.dtype = tensor.Int64
	return p
}

func FuzzContract(f *testing.F) {
	for _, seed := range []string{"ij,jk->ik", "...i,i...", "ii->iii", "a,,α->"} {
		f.Add(seed, uint64(0x2223))
		f.Add(seed, uint64(59048)) // ten sizes of 2
	}
	f.Fuzz(func(t *testing.T, text string, sizes uint64) {
		e, err := einsum.Parse(text)
		if err != nil {
			if !errors.Is(err, einsum.ErrExpr) || err.Error() == "" {
				t.Fatal(err)
			}
			return
		}
		if again, err := einsum.Parse(e.String()); err != nil || again.String() != e.String() {
			t.Fatalf("%v parses as %v, %v", e, again, err)
		}
		if len(text) > 16 {
			return
		}
		p := problemOf(e.String(), sizes)
		if got, err := e.Contract(p.operands...); err == nil && !equal(got, p.naive()) || err != nil && !errors.Is(err, einsum.ErrOperand) {
			t.Fatalf("%v on %v gave %v and %v", e, einsum.Specs(p.operands...), got, err)
		}
	})
}

// Whatever path and slices a file gives, a plan that accepts them has the right result.
func FuzzReadPlan(f *testing.F) {
	rng := rand.New(rand.NewPCG(21, 22))
	problems := make([]problem, 8)
	wants := make([]*tensor.Tensor, len(problems))
	for i := range problems {
		p := randomProblem(rng, 200)
		for len(p.inputs) < i/2 {
			p = randomProblem(rng, 200)
		}
		problems[i], wants[i] = p, p.naive()
		opts := randomSlicing(rng, p)
		opts.MaxMemory = float64(i % 2 << 20)
		f.Add(uint8(i), saved(f, p.plan(f, opts)))
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		p, want := problems[int(which)%len(problems)], wants[int(which)%len(problems)]
		var plan *einsum.Plan
		loaded, err := einsum.ReadPlan(strings.NewReader(text))
		if err == nil {
			plan, err = einsum.NewPlan(t.Context(), must(einsum.Parse(p.text())), einsum.Specs(p.operands...), einsum.Options{Saved: loaded})
		}
		if err != nil {
			if !errors.Is(err, einsum.ErrSavedPlan) {
				t.Fatal(err)
			}
			return
		}
		if got, err := plan.Run(t.Context(), p.operands...); err != nil || !equal(got, want) {
			t.Fatalf("%v\ngave %v and %v, want %v", plan, got, err, want)
		}
		must(einsum.ReadPlan(strings.NewReader(saved(t, plan))))
	})
}

// jobFile is a checkpoint or shard of one rank, without the lengths and the checksum that
// would stop nearly every mutation at the door.
type jobFile struct{ header, sum, state, arrays []byte }

const jobPreamble = len("tfx job\n") + 8

func withLength(b []byte) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(b))), b...)
}

func cutLength(b []byte) (first, rest []byte) {
	n := binary.LittleEndian.Uint64(b)
	return b[8:][:n], b[8+n:]
}

func splitJobFile(b []byte) (f jobFile) {
	f.header, f.sum = cutLength(b[jobPreamble : len(b)-sha256.Size])
	if at := bytes.Index(f.sum, []byte(`{"left"`)); at >= 0 {
		f.state, f.arrays = cutLength(f.sum[at-8:])
		f.sum = f.sum[:at-16]
	}
	return f
}

func (f jobFile) bytes() []byte {
	b := slices.Concat([]byte("tfx job\n\x02\x00\x00\x00\x00\x00\x00\x00"), withLength(f.header), f.sum)
	if len(f.state) > 0 {
		b = append(b, withLength(append(withLength(f.state), f.arrays...))...)
	}
	seal := sha256.Sum256(b)
	return append(b, seal[:]...)
}

// jobCase is one of 16 jobs on one contraction: scaled or not, with gradients or not,
// with slices of a summed label or of output labels too, on one thread or two.
type jobCase struct {
	problem
	job  einsum.Job
	opts einsum.Options
}

const jobCases = 16

func newJobCase(n uint8, checkpoint string) jobCase {
	operand := func(shape ...int) *tensor.Tensor { return must(counting(shape...).Cast(tensor.Float64)) }
	c := jobCase{
		problem: problem{inputs: [][]int{{0, 1}, {1, 2}}, output: []int{0, 2}, operands: []*tensor.Tensor{operand(3, 4), operand(4, 2)}},
		job:     einsum.Job{Scaled: n&1 != 0, Checkpoint: checkpoint},
		opts:    einsum.Options{Sliced: []int{1, 0}[:1+n>>2&1], Backend: withThreads(1 + int(n>>3&1))},
	}
	if n&2 != 0 {
		c.job.Cotangent = operand(3, 2)
	}
	return c
}

// stopped returns the checkpoint that the job leaves after that many products.
func (c jobCase) stopped(t testing.TB, products int) jobFile {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	backend := &fuse{Backend: c.opts.Backend, blow: cancel}
	backend.left.Store(int64(products))
	c.opts.Backend = backend
	if _, err := c.job.Run(ctx, c.plan(t, c.opts), c.operands...); err != nil && !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	file := must(os.ReadFile(c.job.Checkpoint))
	must(0, os.Remove(c.job.Checkpoint))
	if parts := splitJobFile(file); !bytes.Equal(parts.bytes(), file) {
		t.Fatalf("%q is put together as %q", file, parts.bytes())
	}
	return splitJobFile(file)
}

// resume runs the job from a file. That is refused and kept, or else the job ends with a
// checkpoint that gives its outcome again.
func (c jobCase) resume(t *testing.T, file []byte) error {
	must(0, os.WriteFile(c.job.Checkpoint, file, 0o600))
	c.job.Progress = func(p einsum.Progress) {
		if p.Done < 0 || p.Done > p.Slices {
			t.Errorf("the progress is %+v", p)
		}
	}
	var o *einsum.Outcome
	plan, err := c.job.Plan(t.Context(), must(einsum.FromLabels(c.inputs, c.output)), einsum.Specs(c.operands...), einsum.Options{Backend: c.opts.Backend})
	if err == nil {
		o, err = c.job.Run(t.Context(), plan, c.operands...)
	}
	if err != nil {
		if !errors.Is(err, einsum.ErrJobFile) || !bytes.Equal(must(os.ReadFile(c.job.Checkpoint)), file) {
			t.Fatalf("the error is of the wrong kind, or the file has changed: %v", err)
		}
		return err
	}
	if again, err := c.job.Run(t.Context(), plan, c.operands...); err != nil || !slices.Equal(o.Value.Shape(), []int{3, 2}) || !sameBits(o.Value, again.Value) && !o.Scaled {
		t.Fatalf("got %v, and then %v and %v", o, again, err)
	}
	return nil
}

func sameBits(a, b *tensor.Tensor) bool {
	return slices.EqualFunc(dense(a).ColMajor(), dense(b).ColMajor(), func(x, y complex128) bool {
		return x == y || math.IsNaN(real(x)) && math.IsNaN(real(y))
	})
}

func FuzzCheckpoint(f *testing.F) {
	checkpoint := filepath.Join(f.TempDir(), "run.tfx")
	for n := range uint8(jobCases) {
		file := newJobCase(n, checkpoint).stopped(f, 3+4*int(n>>2&1))
		// The second resumes it on another number of threads.
		for _, n := range []uint8{n, n ^ 8} {
			f.Add(n, file.header, file.sum, file.state, file.arrays)
		}
	}
	f.Fuzz(func(t *testing.T, n uint8, header, sum, state, arrays []byte) {
		_ = newJobCase(n, checkpoint).resume(t, jobFile{header, sum, state, arrays}.bytes()) // which checks the error
	})
}

// Two shards share a header, so that a change to it does not just make them differ.
func FuzzMerge(f *testing.F) {
	dir := f.TempDir()
	names := []string{filepath.Join(dir, "1.tfx"), filepath.Join(dir, "2.tfx")}
	for n := range uint8(4) {
		c := newJobCase(n, names[0])
		c.job.Shard, c.job.Shards = 1, 2
		first := c.stopped(f, math.MaxInt32)
		c.job.Shard = 2
		f.Add(first.header, first.sum, c.stopped(f, math.MaxInt32).sum)
	}
	f.Fuzz(func(t *testing.T, header, first, second []byte) {
		must(0, os.WriteFile(names[0], jobFile{header: header, sum: first}.bytes(), 0o600))
		must(0, os.WriteFile(names[1], jobFile{header: bytes.Replace(header, []byte(`"shard":1`), []byte(`"shard":2`), 1), sum: second}.bytes(), 0o600))
		o, err := einsum.Merge(t.Context(), names...)
		if err != nil {
			if !errors.Is(err, einsum.ErrJobFile) {
				t.Fatal(err)
			}
			return
		}
		if swapped, err := einsum.Merge(t.Context(), names[1], names[0]); err != nil || swapped.Exponent != o.Exponent || !sameBits(o.Value, swapped.Value) {
			t.Fatalf("got %v, and in the other order %v and %v", o, swapped, err)
		}
	})
}
