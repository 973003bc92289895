package mpi

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"
)

const libraryVariable = "TFX_MPI_LIBRARY"

// handle is a communicator, a datatype or the like: a pointer in Open MPI, and an int in
// MPICH. Either is passed in a register. One that MPI writes goes to a zeroed uint64,
// whose low half comes first on the processors that are supported.
type handle uintptr

// status has room for an MPI_Status, of 24 bytes in Open MPI and 20 in MPICH.
type status [8]uint64

// These are the same in both mpi.h.
const (
	success          = 0
	threadSerialized = 2
)

// library is an MPI's constants and functions.
type library struct {
	name                                 string
	world, bytes, infoNull, errorsReturn handle
	shared                               int32 // MPI_COMM_TYPE_SHARED

	// afterFinalize does what the library leaves to the end of a C program.
	afterFinalize func()

	// usleep is the C library's, since time.Sleep takes a millisecond at least.
	usleep func(microseconds uint32) int32

	getLibraryVersion func(text *byte, length *int32) int32
	errorString       func(code int32, text *byte, length *int32) int32
	initThread        func(argc, argv unsafe.Pointer, required int32, provided *int32) int32
	finalize          func() int32
	abort             func(comm handle, code int32) int32
	commRank          func(comm handle, rank *int32) int32
	commSize          func(comm handle, size *int32) int32
	commSplitType     func(comm handle, kind, key int32, info handle, part *uint64) int32
	commFree          func(comm *uint64) int32
	commSetErrhandler func(comm, handler handle) int32
	allgather         func(in unsafe.Pointer, inCount int32, inType handle, out unsafe.Pointer, outCount int32, outType, comm handle) int32
	ibarrier          func(comm handle, request *uint64) int32
	isend             func(data unsafe.Pointer, count int32, datatype handle, to, tag int32, comm handle, request *uint64) int32
	test              func(request *uint64, done *int32, s *status) int32
	iprobe            func(from, tag int32, comm handle, found *int32, s *status) int32
	getCount          func(s *status, datatype handle, count *int32) int32
	recv              func(data unsafe.Pointer, count int32, datatype handle, from, tag int32, comm handle, s *status) int32
}

// text returns a string that MPI writes. The longest is MPICH's version.
func text(fill func(*byte, *int32)) string {
	b := make([]byte, 8192+1)
	fill(&b[0], new(int32))
	return string(b[:bytes.IndexByte(b, 0)])
}

func (l *library) check(call string, code int32) error {
	if code == success {
		return nil
	}
	return fmt.Errorf("mpi: MPI_%s: %s", call, text(func(b *byte, n *int32) { l.errorString(code, b, n) }))
}

// gather returns the message of each rank of a communicator on which errors are fatal.
func (l *library) gather(message []byte, comm handle, ranks int) [][]byte {
	length, lengths := int32(len(message)), make([]int32, ranks)
	l.allgather(unsafe.Pointer(&length), 4, l.bytes, unsafe.Pointer(&lengths[0]), 4, l.bytes, comm)
	longest := max(slices.Max(lengths), 1)
	padded, joined := make([]byte, longest), make([]byte, ranks*int(longest))
	copy(padded, message)
	l.allgather(unsafe.Pointer(&padded[0]), longest, l.bytes, unsafe.Pointer(&joined[0]), longest, l.bytes, comm)
	messages := make([][]byte, ranks)
	for i, n := range lengths {
		messages[i] = joined[i*int(longest):][:n]
	}
	return messages
}
