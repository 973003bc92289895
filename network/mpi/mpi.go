// Package mpi lets an einsum.Job run on the ranks of an MPI job.
//
// It loads the system's MPI when [Run] is called, so a program needs neither cgo nor
// MPI to be built. That is Open MPI or an implementation with MPICH's ABI, on
// Linux or macOS. The one that is loaded is that of the launcher, or the library
// that the environment variable TFX_MPI_LIBRARY names. It is asked for
// MPI_THREAD_SERIALIZED.
package mpi

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tfx/tfx/network/mpi/internal/cores"
)

// ErrUnavailable matches the error for a system on which no MPI can be loaded.
var ErrUnavailable = errors.New("mpi: no MPI library could be loaded")

// grace is how long a rank that has failed waits for the others to end too.
const grace = 3 * time.Second

// World is all the ranks of the job. It is an einsum.Ranks, and is safe for concurrent
// use until the function that was given it returns.
type World struct {
	rank, size, nodeRank, nodeSize int
	cores, usedCores, usableCores  int

	lock sync.Mutex // for MPI_THREAD_SERIALIZED
	lib  *library   // nil once MPI has ended
}

var started atomic.Bool

// Run starts MPI, calls f, waits for all ranks, ends MPI and returns f's error. A
// process can call it once, and with no launcher it is the only rank.
//
// If f fails, and some rank has not returned from f three seconds later, that one may
// be waiting for a message. Run then prints the error and aborts the whole job. It does
// so too if it cannot load MPI, under a launcher that would leave the other ranks waiting.
//
// The program may go on after Run, and its signal handlers are as they were before.
func Run(f func(*World) error) error {
	if f == nil {
		return errors.New("mpi: Run needs a function")
	}
	lib, err := load()
	if err != nil {
		return err
	}
	if started.Swap(true) {
		return errors.New("mpi: Run was called before, and MPI cannot start twice")
	}
	// MPI must end on the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	w := &World{lib: lib}
	if err := w.start(); err != nil {
		return err
	}
	if err = w.checkLauncher(); err == nil {
		err = f(w)
	}
	return w.end(err)
}

func (w *World) start() error {
	lib := w.lib
	var provided, rank, size, nodeRank, nodeSize int32
	var code int32
	keepingSignals(func() { code = lib.initThread(nil, nil, threadSerialized, &provided) })
	if err := lib.check("Init_thread", code); err != nil {
		return err
	}
	if provided < threadSerialized {
		return fmt.Errorf("mpi: %s lacks MPI_THREAD_SERIALIZED", lib.name)
	}
	// Until the handler is set, MPI ends the job on any error.
	node := new(uint64)
	lib.commRank(lib.world, &rank)
	lib.commSize(lib.world, &size)
	lib.commSplitType(lib.world, lib.shared, rank, lib.infoNull, node)
	lib.commRank(handle(*node), &nodeRank)
	lib.commSize(handle(*node), &nodeSize)
	w.rank, w.size, w.nodeRank, w.nodeSize = int(rank), int(size), int(nodeRank), int(nodeSize)
	err := w.shareCores(handle(*node))
	lib.commFree(node)
	return errors.Join(err, lib.check("Comm_set_errhandler", lib.commSetErrhandler(lib.world, lib.errorsReturn)))
}

// shareCores compares this rank's cores and quotas with those of the others on its node.
func (w *World) shareCores(node handle) error {
	own, machine := cores.Read()
	message, err := json.Marshal(own)
	all := make([]cores.Claim, w.nodeSize)
	for i, m := range w.lib.gather(message, node, w.nodeSize) {
		err = errors.Join(err, json.Unmarshal(m, &all[i]))
	}
	w.cores = cores.Share(own, all)
	w.usedCores, w.usableCores = machine.Use(all)
	return err
}

// checkLauncher catches a library that does not know the launcher, in which each
// process would take itself for the only rank.
func (w *World) checkLauncher() error {
	for _, name := range []string{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"} {
		if n, err := strconv.Atoi(os.Getenv(name)); err != nil {
			continue
		} else if n > 1 && w.size == 1 {
			return fmt.Errorf("mpi: %d processes were launched, but %s sees only one: use that MPI's own mpirun, "+
				"or srun with --mpi=pmix or --mpi=pmi2, or set %s to the launcher's library", n, w.lib.name, libraryVariable)
		}
		break
	}
	return nil
}

func (w *World) end(failure error) error {
	var deadline time.Time
	if failure != nil {
		deadline = time.Now().Add(grace)
	}
	err := w.complete("Ibarrier", deadline, func(lib *library, request *uint64) int32 { return lib.ibarrier(lib.world, request) })
	w.lock.Lock()
	defer w.lock.Unlock()
	lib := w.lib
	if w.lib = nil; err != nil {
		if failure == nil {
			failure = err
		}
		announce(strconv.Itoa(w.rank), failure)
		lib.abort(lib.world, 1)
		return failure
	}
	keepingSignals(func() {
		if err = lib.check("Finalize", lib.finalize()); err == nil {
			lib.afterFinalize()
		}
	})
	if failure == nil {
		return err
	}
	return failure
}

// announce says why this rank is about to abort the job.
func announce(rank string, cause error) {
	fmt.Fprintf(os.Stderr, "mpi: rank %s ends the job: %v\n", rank, cause)
	// A launcher that is killing the job no longer forwards what it prints.
	time.Sleep(200 * time.Millisecond)
}

// Rank returns the number of this process, from 0.
func (w *World) Rank() int { return w.rank }

// Size returns the number of ranks.
func (w *World) Size() int { return w.size }

// Node returns the number of this process among the ranks on its machine, with which
// it can choose a GPU, and how many those are.
func (w *World) Node() (rank, size int) { return w.nodeRank, w.nodeSize }

// Cores returns this rank's share of the cores that it may run on, and of any CPU quota
// that it is under. That is how many threads it should use.
func (w *World) Cores() int { return w.cores }

// NodeCores returns how many cores of this machine the launcher has bound the ranks to,
// and how many the job could use. The hardware threads of a core count as one.
func (w *World) NodeCores() (used, usable int) { return w.usedCores, w.usableCores }

// Send sends a message of less than 2 GiB, which is all that MPI can count. It may
// wait until the message is received.
func (w *World) Send(to int, message []byte) error {
	if len(message) > math.MaxInt32 {
		return fmt.Errorf("mpi: a message of %d bytes is too long", len(message))
	}
	if err := w.checkPeer(to); err != nil {
		return err
	}
	// MPI goes on reading after the call has returned.
	var pinner runtime.Pinner
	defer pinner.Unpin()
	data := unsafe.Pointer(unsafe.SliceData(message))
	pinner.Pin(data)
	return w.complete("Isend", time.Time{}, func(lib *library, request *uint64) int32 {
		return lib.isend(data, int32(len(message)), lib.bytes, int32(to), 0, lib.world, request)
	})
}

// Receive waits for the next message from a rank.
func (w *World) Receive(from int) (message []byte, err error) {
	if err := w.checkPeer(from); err != nil {
		return nil, err
	}
	found, count, s := new(int32), new(int32), new(status)
	err = w.poll("Recv", time.Time{}, found, func(lib *library) int32 {
		code := lib.iprobe(int32(from), 0, lib.world, found, s)
		if code != success || *found == 0 {
			return code
		}
		if code := lib.getCount(s, lib.bytes, count); code != success {
			return code
		}
		message = make([]byte, *count)
		return lib.recv(unsafe.Pointer(unsafe.SliceData(message)), *count, lib.bytes, int32(from), 0, lib.world, s)
	})
	return message, err
}

// checkPeer keeps out the negative numbers to which MPI gives meanings of its own.
func (w *World) checkPeer(rank int) error {
	if rank < 0 || rank >= w.size || rank == w.rank {
		return fmt.Errorf("mpi: rank %d of %d has no peer %d", w.rank, w.size, rank)
	}
	return nil
}

// complete begins a request, and waits for its end.
func (w *World) complete(name string, deadline time.Time, begin func(lib *library, request *uint64) int32) error {
	request, done, s, begun := new(uint64), new(int32), new(status), false
	return w.poll(name, deadline, done, func(lib *library) int32 {
		if !begun {
			begun = true
			return begin(lib, request)
		}
		return lib.test(request, done, s)
	})
}

// poll calls try until that sets done. MPI's own waits spin, and would take a core
// from the slices.
func (w *World) poll(name string, deadline time.Time, done *int32, try func(*library) int32) error {
	const spin, longestNap = 100 * time.Microsecond, 2 * time.Millisecond
	for start := time.Now(); ; {
		err := errors.New("mpi: a World can be used only within Run")
		w.lock.Lock()
		lib := w.lib
		if lib != nil {
			err = lib.check(name, try(lib))
		}
		if w.lock.Unlock(); err != nil || *done != 0 {
			return err
		}
		if !deadline.IsZero() && time.Now().After(deadline) {
			return os.ErrDeadlineExceeded
		}
		if waited := time.Since(start); waited > spin {
			lib.usleep(uint32(min(waited/8, longestNap).Microseconds()))
		}
	}
}
