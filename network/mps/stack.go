package mps

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor/npy"
)

// A stack holds the environments on one side. The bottom of it may be in a file.
type stack struct {
	// An entry that is in the file has zeros that take no memory.
	entries []*network.Tensor
	// ends has, for each entry in the file, where it ends there.
	ends []int64
	held int // the bytes of the others
	// limit bounds held, if it is not 0.
	limit int
	dir   string
	file  *os.File
}

func (s *stack) len() int { return len(s.entries) }

// bytesOf returns the memory that writing t to a file would free.
func bytesOf(t *network.Tensor) int {
	data, err := t.Stored().Tensor()
	if err != nil || opkit.IsTracked(t.Stored()) || device.Of(data) != nil {
		return 0
	}
	return data.Len() * data.DType().Size()
}

func (s *stack) push(t *network.Tensor) {
	s.entries, s.held = append(s.entries, t), s.held+bytesOf(t)
	for len(s.ends) < len(s.entries)-1 && s.isOverfull(bytesOf(t)) {
		if err := s.spill(); err != nil {
			s.entries[len(s.entries)-1] = failed("environment", fmt.Errorf("mps: writing an environment to disk: %w", err))
			return
		}
	}
}

// isOverfull reports whether the stack is over its limit, or leaves too little room for a step
// of a sweep, which needs some tens of tensors as large as an environment.
func (s *stack) isOverfull(environment int) bool {
	const least, step = 1 << 20, 32
	if s.limit > 0 || environment == 0 {
		return environment > 0 && s.held > s.limit
	}
	return s.held > least && hostmem.Check(float64(step*environment+s.held/2)) != nil
}

// spill moves the lowest entry that is in memory to the file.
func (s *stack) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "tfx-environments-*"); err != nil {
			return err
		}
		// Where an open file can lose its name, a killed run leaves nothing behind.
		if os.Remove(s.file.Name()) != nil {
			runtime.AddCleanup(s, func(f *os.File) { _, _ = f.Close(), os.Remove(f.Name()) }, s.file)
		}
	}
	k := len(s.ends)
	data, err := s.entries[k].Stored().Tensor()
	if err != nil {
		return err
	}
	w := io.NewOffsetWriter(s.file, s.start(k))
	if err := npy.Write(w, data); err != nil {
		return err
	}
	length, err := w.Seek(0, io.SeekCurrent)
	s.ends, s.held = append(s.ends, s.start(k)+length), s.held-bytesOf(s.entries[k])
	s.entries[k] = s.entries[k].Map(opkit.ZerosLike)
	return err
}

func (s *stack) start(k int) int64 {
	if k == 0 {
		return 0
	}
	return s.ends[k-1]
}

func (s *stack) at(k int) *network.Tensor {
	if k >= len(s.ends) {
		return s.entries[k]
	}
	data, err := npy.Read(bufio.NewReader(io.NewSectionReader(s.file, s.start(k), s.ends[k]-s.start(k))))
	if err != nil {
		return failed("environment", fmt.Errorf("mps: reading an environment from disk: %w", err))
	}
	t := s.entries[k].Map(func(zeros value) value { return graph.Eager(zeros.Backend(), data) })
	if k == len(s.entries)-1 {
		s.entries[k], s.ends, s.held = t, s.ends[:k], s.held+bytesOf(t)
	}
	return t
}

// truncate keeps the first n entries at most.
func (s *stack) truncate(n int) {
	for k := max(n, len(s.ends)); k < len(s.entries); k++ {
		s.held -= bytesOf(s.entries[k])
	}
	n = min(n, len(s.entries))
	s.entries, s.ends = slices.Delete(s.entries, n, len(s.entries)), s.ends[:min(n, len(s.ends))]
}
