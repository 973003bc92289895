package mpi_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tfx/tfx/network/mpi"
)

// roles are what the test binary does when a launcher starts it.
var roles = map[string]func(){
	"example": ExampleRun,
	"messages": func() {
		var kept *mpi.World
		err := mpi.Run(func(w *mpi.World) error { kept = w; return exchange(w) })
		if err == nil && (mpi.Run(idle) == nil || kept.Send((kept.Rank()+1)%3, nil) == nil) {
			err = errors.New("MPI can be used after its end")
		}
		rank, size := kept.Node()
		fmt.Printf("rank %d/%d, on its node %d/%d: %v\n", kept.Rank(), kept.Size(), rank, size, err)
	},
	"lingering": func() {
		var rank int
		if err := mpi.Run(func(w *mpi.World) error { rank = w.Rank(); return nil }); rank == 0 {
			time.Sleep(300 * time.Millisecond) // by when the other rank has ended
			fmt.Println("saved:", err)
		}
	},
	"alone": func() { fmt.Println(mpi.Run(idle)) },
}

func idle(*mpi.World) error { return nil }

func TestMain(m *testing.M) {
	if role := roles[os.Getenv("TFX_ROLE")]; role != nil {
		role()
		return
	}
	m.Run()
}

// exchange passes messages round a ring, sending and receiving on different goroutines.
func exchange(w *mpi.World) error {
	next, previous := (w.Rank()+1)%w.Size(), (w.Rank()+w.Size()-1)%w.Size()
	message := func(from, n int) []byte { return bytes.Repeat([]byte{byte(from), 1, 2}, n) }
	for _, n := range []int{0, 1, 3 << 20} {
		var sent error
		var sender sync.WaitGroup
		sender.Go(func() { sent = w.Send(next, message(w.Rank(), n)) })
		got, err := w.Receive(previous)
		if sender.Wait(); err != nil || sent != nil || !bytes.Equal(got, message(previous, n)) {
			return fmt.Errorf("a message of %d bytes came as %d: %w", 3*n, len(got), errors.Join(err, sent))
		}
	}
	for _, peer := range []int{-1, -2, w.Rank(), w.Size()} {
		if _, err := w.Receive(peer); err == nil || w.Send(peer, nil) == nil {
			return fmt.Errorf("%d passes for a peer", peer)
		}
	}
	if w.Send(next, make([]byte, 1<<31)) == nil {
		return errors.New("a message of 2 GiB was sent")
	}
	// The runtime needs its own handler of this fault.
	defer func() { _ = recover() }()
	return fmt.Errorf("%d", *(*int)(nil))
}

func launch(t *testing.T, ranks int, role string, environment ...string) string {
	words := strings.Fields(os.Getenv("TFX_MPIRUN"))
	if len(words) == 0 {
		t.Skip("TFX_MPIRUN is not set")
	}
	words = append(append(append(words, "-n", fmt.Sprint(ranks), "env", "TFX_ROLE="+role), environment...), os.Args[0])
	out, err := exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func TestMPIMessages(t *testing.T) {
	out := launch(t, 3, "messages")
	for rank := range 3 {
		if !strings.Contains(out, fmt.Sprintf("rank %d/3, on its node %[1]d/3: <nil>", rank)) {
			t.Fatal(out)
		}
	}
}

func TestMPIExample(t *testing.T) {
	if out := launch(t, 2, "example"); out != "155 [[ 7 15]\n [10 22]]\n" {
		t.Error(out)
	}
}

func TestMPILetsARankWorkOnAfterRun(t *testing.T) {
	if out := launch(t, 2, "lingering"); out != "saved: <nil>\n" {
		t.Errorf("got %q", out)
	}
}

func TestMPIThatSeesNoLauncherIsCaught(t *testing.T) {
	if out := launch(t, 1, "alone", "OMPI_COMM_WORLD_SIZE=4", "TFX_MPI_LIBRARY=libmpich.so.12"); !strings.Contains(out, "4 processes were launched") {
		t.Error(out)
	}
}

func TestMissingLibrary(t *testing.T) {
	for _, name := range []string{"/absent/libmpi.so", "libc.so.6"} {
		t.Setenv("TFX_MPI_LIBRARY", name)
		if err := mpi.Run(idle); !errors.Is(err, mpi.ErrUnavailable) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestUseWithoutMPI(t *testing.T) {
	if err := mpi.Run(nil); err == nil || !strings.Contains(err.Error(), "needs a function") {
		t.Errorf("a nil function gave %v", err)
	}
	var zero mpi.World
	if _, err := zero.Receive(0); err == nil || zero.Send(1, nil) == nil {
		t.Error("the zero World has peers")
	}
}
