//go:build (linux || darwin) && (amd64 || arm64) && !android && !nompi

package mpi

import (
	"cmp"
	"os"
	"strconv"
	"syscall"
	"time"
)

// abandon ends a job that this process cannot join, if Hydra launched it, which is the
// mpirun of MPICH, MVAPICH and Intel MPI. Hydra ignores a process that ends before it has
// started MPI, and the other ranks would wait for ever.
func abandon(cause error) {
	if os.Getenv("MPI_LOCALRANKID") == "" || os.Getenv("PMI_SIZE") == "1" {
		return
	}
	announce(cmp.Or(os.Getenv("PMI_RANK"), os.Getenv("PMI_ID")), cause)
	// This is MPI_Abort, in the protocol that Hydra speaks with its ranks.
	if socket, err := strconv.Atoi(os.Getenv("PMI_FD")); err == nil {
		if _, err := syscall.Getsockname(socket); err == nil {
			_, _ = syscall.Write(socket, []byte("cmd=abort exitcode=1\n")) // the kill below is the second try
			time.Sleep(grace)
		}
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // which MPICH's Hydra does notice
}
