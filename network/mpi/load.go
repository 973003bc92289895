//go:build (linux || darwin) && (amd64 || arm64) && !android && !nompi

package mpi

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/ebitengine/purego"

	"github.com/tfx/tfx/internal/base/sigguard"
)

func load() (lib *library, err error) {
	if keepingSignals(func() { lib, err = open() }); err != nil {
		abandon(err)
	}
	return lib, err
}

// keepingSignals undoes what f does to Go's signal handlers. MPICH takes SIGUSR1, for
// news of failed ranks, which a job that ends on any failure can do without.
func keepingSignals(f func()) { sigguard.Restoring(f) }

func open() (*library, error) {
	// UCX would take over, as it loads, the signals that Go's runtime lives by, and SIGHUP.
	for name, value := range map[string]string{"UCX_ERROR_SIGNALS": "", "UCX_DEBUG_SIGNO": "0"} {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	var absent, reasons []string
	for _, name := range candidates() {
		// Open MPI's plug-ins look for its symbols among the global ones.
		file, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_GLOBAL)
		if err == nil {
			return bind(name, file)
		}
		if strings.HasPrefix(err.Error(), name+": cannot open shared object file") {
			absent = append(absent, name)
		} else {
			reasons = append(reasons, err.Error())
		}
	}
	if len(absent) > 0 {
		reasons = append(reasons, "not found: "+strings.Join(absent, ", "))
	}
	return nil, fmt.Errorf("%w: load your cluster's MPI module, install Open MPI or MPICH (on Debian or Ubuntu: apt install openmpi-bin), "+
		"or set %s to the path of the library\n    %s", ErrUnavailable, libraryVariable, strings.Join(reasons, "\n    "))
}

// register makes each function call the library's symbol of its name.
func register(file uintptr, functions map[string]any) error {
	for symbol, function := range functions {
		address, err := purego.Dlsym(file, symbol)
		if err != nil {
			return err
		}
		purego.RegisterFunc(function, address)
	}
	return nil
}

func bind(name string, file uintptr) (*library, error) {
	l := &library{name: name, afterFinalize: func() {}}
	if err := register(file, map[string]any{
		"MPI_Get_library_version": &l.getLibraryVersion, "MPI_Error_string": &l.errorString,
		"MPI_Init_thread": &l.initThread, "MPI_Finalize": &l.finalize, "MPI_Abort": &l.abort,
		"MPI_Comm_rank": &l.commRank, "MPI_Comm_size": &l.commSize, "MPI_Comm_split_type": &l.commSplitType,
		"MPI_Comm_free": &l.commFree, "MPI_Comm_set_errhandler": &l.commSetErrhandler,
		"MPI_Allgather": &l.allgather, "MPI_Ibarrier": &l.ibarrier,
		"MPI_Isend": &l.isend, "MPI_Test": &l.test, "MPI_Iprobe": &l.iprobe, "MPI_Get_count": &l.getCount, "MPI_Recv": &l.recv,
		"usleep": &l.usleep,
	}); err != nil {
		return nil, fmt.Errorf("%w: %s is not a library of MPI 3 or later: %w", ErrUnavailable, name, err)
	}
	global := func(symbol string) handle {
		address, _ := purego.Dlsym(file, "ompi_mpi_"+symbol) // or 0
		return handle(address)
	}
	if l.world = global("comm_world"); l.world != 0 {
		l.bytes, l.infoNull, l.errorsReturn, l.shared = global("byte"), global("info_null"), global("errors_return"), 0
		return l, nil
	}
	// MPI 5's standard ABI has other constants, whoever implements it.
	version := text(func(b *byte, n *int32) { l.getLibraryVersion(b, n) })
	if !regexp.MustCompile(`MPICH|MVAPICH|Intel`).MatchString(version) || strings.Contains(name, "libmpi_abi") {
		return nil, fmt.Errorf("%w: %s has the ABI of neither Open MPI nor MPICH", ErrUnavailable, name)
	}
	l.world, l.bytes, l.infoNull, l.errorsReturn, l.shared = 0x44000000, 0x4c00010d, 0x1c000000, 0x54000001, 1
	inside, _ := purego.Dlsym(file, "MPI_Finalize") // found above
	l.afterFinalize = func() { runExitHooks(inside) }
	return l, nil
}
