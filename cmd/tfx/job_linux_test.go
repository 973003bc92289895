package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// workload is a folder with the operands of a tetrahedron, whose bonds are of size n.
// It has n^2 slices, and its work grows as n^5.
type workload struct {
	*testing.T
	dir string
}

func newWorkload(t *testing.T, n int) workload {
	w := workload{t, t.TempDir()}
	for i, shape := range [][]int{{n, n, n, 3}, {n, n, n}, {n, n, n}, {n, n, n}} {
		must(0, npy.Save(t.Context(), w.path(fmt.Sprint(i, ".npy")), must(tensor.Random(tensor.Complex128, uint64(i), shape...))))
	}
	return w
}

func (w workload) path(name string) string { return filepath.Join(w.dir, name) }

func (w workload) read(name string) []byte {
	data, _ := os.ReadFile(w.path(name))
	return data
}

// command returns tfx einsum with the given flags, after the words of a launcher.
func (w workload) command(launcher []string, flags ...string) *exec.Cmd {
	args := slices.Concat(launcher, []string{"tfx", "einsum", "--slice", "a,b"}, flags, []string{"abcx,ade,bdf,cef->x", "0.npy", "1.npy", "2.npy", "3.npy"})
	cmd := exec.CommandContext(w.Context(), args[0], args[1:]...)
	// A launcher that is killed leaves its ranks running.
	cmd.Dir, cmd.Cancel = w.dir, func() error { return cmd.Process.Signal(unix.SIGTERM) }
	return cmd
}

func (w workload) run(launcher []string, flags ...string) string {
	w.Helper()
	out, err := w.command(launcher, flags...).CombinedOutput()
	if err != nil {
		w.Fatalf("%v %v: %v\n%s", launcher, flags, err, out)
	}
	return string(out)
}

// startUntilSaved starts a command, and waits until it has replaced its checkpoint a few times.
func (w workload) startUntilSaved(cmd *exec.Cmd, times int) (output *bytes.Buffer) {
	output = new(bytes.Buffer)
	cmd.Stdout, cmd.Stderr = output, output
	last, deadline := w.read("run.tfx"), time.Now().Add(5*time.Minute)
	for must(0, cmd.Start()); times > 0; time.Sleep(time.Millisecond) {
		if now := w.read("run.tfx"); !bytes.Equal(now, last) {
			last, times = now, times-1
		}
		if time.Now().After(deadline) {
			w.Fatal("the checkpoint does not change")
		}
	}
	return output
}

var resuming = regexp.MustCompile(`resuming, with \d+ of`)

func TestKilledFiftyTimes(t *testing.T) {
	w, rng := newWorkload(t, 44), rand.New(rand.NewPCG(1, 2))
	start := time.Now()
	w.run(nil, "--threads", "2", "-o", "want.npy")
	span := time.Since(start) / 3
	leastKills, leastResumes := 50, 10
	if testing.Short() {
		leastKills, leastResumes = 10, 2
	}
	var kills, resumes int
	for kills < leastKills || resumes < leastResumes {
		// A run that finishes before the last kill is checked, and the next starts afresh.
		for finished := false; !finished; {
			var messages strings.Builder
			cmd := w.command(nil, "--threads", "2", "-o", "got.npy", "--checkpoint", "run.tfx", "--checkpoint-every", "1ms")
			cmd.Stderr = &messages
			must(0, cmd.Start())
			delay := time.Duration(rng.Int64N(int64(span)))
			if kills >= leastKills && resumes >= leastResumes {
				delay = time.Hour
			}
			timer := time.AfterFunc(delay, func() { _ = cmd.Process.Kill() })
			err := cmd.Wait()
			if timer.Stop(); cmd.ProcessState.ExitCode() > 0 {
				t.Fatalf("after %d kills: %v: %s", kills, err, &messages)
			}
			if finished = err == nil; !finished {
				kills++
			}
			// The machine's load changes, so the span follows the length of a run both ways.
			switch {
			case resuming.MatchString(messages.String()):
				resumes++
			case finished:
				span = max(span/2, time.Millisecond)
			default:
				span += span / 20
			}
		}
		if !bytes.Equal(w.read("got.npy"), w.read("want.npy")) {
			t.Fatalf("after %d kills, the result has other bits", kills)
		}
		if hidden := must(filepath.Glob(w.path(".tfx-*"))); hidden != nil {
			t.Fatalf("the kills have left %v", hidden)
		}
		must(0, errors.Join(os.Remove(w.path("run.tfx")), os.Remove(w.path("got.npy"))))
	}
	t.Logf("%d kills, and %d runs that went on from finished slices", kills, resumes)
}

func TestSignalsSaveACheckpoint(t *testing.T) {
	w := newWorkload(t, 80)
	for _, signal := range []os.Signal{unix.SIGINT, unix.SIGTERM} {
		_ = os.Remove(w.path("run.tfx"))
		cmd := w.command(nil, "--threads", "1", "--kernels", "portable", "--checkpoint", "run.tfx", "-o", "got.npy")
		output := w.startUntilSaved(cmd, 1)
		first := must(os.Stat(w.path("run.tfx")))
		time.Sleep(100 * time.Millisecond)
		// A scheduler and a launcher may both send it.
		must(0, errors.Join(cmd.Process.Signal(signal), cmd.Process.Signal(signal)))
		_ = cmd.Wait() // the exit code says it all
		if cmd.ProcessState.ExitCode() != exitInterrupted || !strings.Contains(output.String(), "of 6400 slices; the same command goes on") ||
			os.SameFile(first, must(os.Stat(w.path("run.tfx")))) || w.read("got.npy") != nil {
			t.Errorf("%v ended it with %v: %s", signal, cmd.ProcessState, output)
		}
	}
}

func TestFullDiskLosesNeitherResultNorCheckpoint(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs several long jobs")
	}
	w := newWorkload(t, 56)
	w.run(nil, "-o", "want.npy")
	must(0, os.Mkdir(w.path("disk"), 0o700))
	// The first checkpoint is made elsewhere, and then put on a disk that has no room for another.
	flags := []string{"-o", "got.npy", "--checkpoint-every", "1ms", "--checkpoint"}
	cmd := w.command(nil, append(flags, "run.tfx")...)
	w.startUntilSaved(cmd, 2)
	_, _ = cmd.Process.Kill(), cmd.Wait()
	before := w.read("run.tfx")
	for message, launcher := range map[string][]string{
		"file too large": {"sh", "-c", `cp run.tfx disk; (ulimit -f 1; "$@"); s=$?; cp disk/run.tfx .; ls -A disk; exit $s`, "sh"},
		"no space left on device": {"unshare", "-rm", "sh", "-c",
			`mount -t tmpfs -o size=64k none disk || exit 99; cp run.tfx disk; cat /dev/zero >disk/rest; "$@" 2>&1; s=$?; cp disk/run.tfx .; ls -A disk; exit $s`, "sh"},
	} {
		t.Run(message, func(t *testing.T) {
			if launcher[0] == "unshare" && exec.Command("unshare", "-rm", "mount", "-t", "tmpfs", "none", w.path("disk")).Run() != nil {
				t.Skip("a small file system cannot be mounted")
			}
			out, err := w.command(launcher, append(flags, "disk/run.tfx")...).CombinedOutput()
			failure := "saving the checkpoint: write disk/run.tfx: " + message
			if err != nil || strings.Count(string(out), failure+"; the run goes on") != 1 || !strings.Contains(string(out), failure+"; the contraction finished") ||
				strings.Contains(string(out), ".tfx-") || !bytes.Equal(w.read("run.tfx"), before) || !bytes.Equal(w.read("got.npy"), w.read("want.npy")) {
				t.Errorf("got %v: %s", err, out)
			}
			_ = os.Remove(w.path("got.npy"))
			if out, err = w.command(launcher, append(flags, "disk/new.tfx")...).CombinedOutput(); err == nil || w.read("got.npy") != nil {
				t.Errorf("a new checkpoint on a full disk gave %v: %s", err, out)
			}
		})
	}
	if w.run(nil, append(flags, "run.tfx")...); !bytes.Equal(w.read("got.npy"), w.read("want.npy")) {
		t.Error("the checkpoint that was kept gives other bits")
	}
}

func TestProgressOnATerminal(t *testing.T) {
	w := newWorkload(t, 80)
	t.Chdir(w.dir)
	if _, code := interruptAt(t, "left", w.command(nil, "--kernels", "portable").Args[1:]...); code != exitInterrupted {
		t.Errorf("exit code %d", code)
	}
}

// launcher returns the command that starts n ranks. TFX_MPIRUN has its first words.
func launcher(t *testing.T, n int) []string {
	words := strings.Fields(os.Getenv("TFX_MPIRUN"))
	if len(words) == 0 {
		t.Skip("TFX_MPIRUN is not set")
	}
	return append(words, "-n", fmt.Sprint(n))
}

// agree checks that two archives have the same arrays, to 1e-12 of each one's largest element.
func (w workload) agree(got, want string) {
	w.Helper()
	a, b := must(npy.OpenArchive(w.path(got))), must(npy.OpenArchive(w.path(want)))
	defer a.Close() //nolint:errcheck // it is only read
	defer b.Close() //nolint:errcheck // it is only read
	values := func(archive *npy.Archive, name string) []complex128 {
		return must(tensor.As[complex128](must(must(archive.Load(name)).Cast(tensor.Complex128)))).ColMajor()
	}
	for _, name := range b.Names() {
		var worst, top float64
		x := values(a, name)
		for i, y := range values(b, name) {
			worst, top = max(worst, math.Hypot(real(x[i]-y), imag(x[i]-y))), max(top, math.Hypot(real(y), imag(y)))
		}
		if !(worst <= 1e-12*top) {
			w.Errorf("%s of %s is off by %g", name, got, worst/top)
		}
	}
}

func TestMPIAgreesWithOneProcess(t *testing.T) {
	launcher(t, 1)
	w := newWorkload(t, 12)
	for _, flags := range [][]string{{}, {"--scaled"}, {"--grad"}, {"--grad", "--scaled", "--optimize", "search"}} {
		w.run(nil, append(flags, "-o", "want.npz")...)
		for n := 1; n <= 3; n++ {
			got := fmt.Sprint(n, strings.Join(flags, ""), ".npz")
			w.run(launcher(t, n), append(flags, "--mpi", "-o", got)...)
			w.agree(got, "want.npz")
		}
	}
	if out := w.run(launcher(t, 3), "--mpi"); strings.Count(out, "[") != 1 {
		t.Errorf("the result is not printed once:\n%s", out)
	}
}

// ranks returns the process of each rank that runs in the workload's folder.
func (w workload) ranks() map[string]int {
	found := map[string]int{}
	for _, dir := range must(filepath.Glob("/proc/[0-9]*")) {
		cwd, _ := os.Readlink(dir + "/cwd")
		environment, _ := os.ReadFile(dir + "/environ")
		if m := regexp.MustCompile(`\x00(?:OMPI_COMM_WORLD|PMI)_RANK=(\d+)`).FindSubmatch(environment); m != nil && cwd == w.dir {
			var pid int
			must(fmt.Sscanf(dir, "/proc/%d", &pid))
			found[string(m[1])] = pid
		}
	}
	return found
}

func TestMPIResumes(t *testing.T) {
	launcher(t, 1)
	w := newWorkload(t, 64)
	flags := []string{"--mpi", "--threads", "1", "--optimize", "greedy", "--scaled"}
	w.run(launcher(t, 2), append(flags, "-o", "want.npz")...)
	flags = append(flags, "-o", "got.npz", "--checkpoint", "run.tfx", "--checkpoint-every", "10ms")
	stop := func(n int, rank string, signal unix.Signal) string {
		cmd := w.command(launcher(t, n), flags...)
		output := w.startUntilSaved(cmd, 3)
		must(0, unix.Kill(w.ranks()[rank], signal))
		if cmd.Wait() == nil || output.Len() == 0 {
			t.Fatalf("%v to rank %s did not end the job with a message: %s", signal, rank, output)
		}
		return output.String()
	}
	stop(2, "1", unix.SIGKILL)
	if out := stop(2, "1", unix.SIGTERM); !strings.Contains(out, "the same command goes on") {
		t.Errorf("a signal to one rank gave %s", out)
	}
	saved := w.read("run.tfx")
	if out := w.run(launcher(t, 2), flags...); !resuming.MatchString(out) || !bytes.Equal(w.read("got.npz"), w.read("want.npz")) {
		t.Errorf("on as many ranks, the result has other bits: %s", out)
	}
	must(0, errors.Join(os.WriteFile(w.path("run.tfx"), saved, 0o600), os.Remove(w.path("got.npz"))))
	stop(3, "0", unix.SIGINT)
	w.run(nil, flags[1:]...)
	w.agree("got.npz", "want.npz")
}

func TestMPIFailuresEndTheJob(t *testing.T) {
	// Rank 1 runs the script's first command, and the others do not.
	for script, want := range map[string]string{
		"cd empty":                      "rank 1 ends the job: operand 0",
		"export TFX_MPI_LIBRARY=absent": "apt install",
		"cd other":                      "rank 1: einsum: its job is not that of rank 0: it has other values in operand 2",
		"set -- \"$@\" --grad":          "it has gradients too",
		"set -- \"$@\" --bogus":         "unknown flag",
	} {
		words := append(launcher(t, 3), "sh", "-c", `[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" = 1 ] && `+script+`; exec "$@"`, "sh")
		w := newWorkload(t, 4)
		must(0, errors.Join(os.Mkdir(w.path("empty"), 0o700), os.CopyFS(w.path("other"), os.DirFS(newWorkload(t, 4).dir))))
		must(0, os.WriteFile(w.path("other/2.npy"), w.read("1.npy"), 0o600))
		if out, err := w.command(words, "--mpi").CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: got %v, want %q in:\n%s", script, err, want, out)
		}
	}
}

func TestMPITakesOneGPUARank(t *testing.T) {
	if os.Getenv("TFX_TEST_CUDA") != "standin" {
		t.Skip("needs the stand-in, which has two GPUs")
	}
	three, w := launcher(t, 3), newWorkload(t, 4)
	for _, flags := range [][]string{{"--scaled"}, {"--grad"}} {
		w.run(nil, append(flags, "-o", "want.npz")...)
		out := w.run(three, append(flags, "--mpi", "--device", "cuda", "--checkpoint", flags[0][2:], "-o", "got.npz")...)
		w.agree("got.npz", "want.npz")
		for rank := range 3 {
			if !strings.Contains(out, fmt.Sprintf("rank %d uses cuda:%d", rank, rank%2)) {
				t.Error(out)
			}
		}
	}
}

func TestMPIShardsMerge(t *testing.T) {
	two, w := launcher(t, 2), newWorkload(t, 12)
	w.run(nil, "-o", "want.npz")
	for _, shard := range []string{"1", "2"} {
		w.run(two, "--mpi", "--optimize", "[[0,1],[0,1],[0,1]]", "--shard", shard+"/2", "-o", shard+".tfx")
	}
	must(exec.Command("tfx", "merge", "-o", w.path("got.npz"), w.path("1.tfx"), w.path("2.tfx")).Output())
	w.agree("got.npz", "want.npz")
}
