package job

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/ranges"
	"github.com/tfx/tfx/internal/run/contract"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/tensor"
)

// A file, of a checkpoint or of a shard, has the magic, the version, a Header, a Sum,
// a State for each rank unless the job is finished, and the SHA-256 of all that. Version 1
// differs only in that no Sum is spread or has a Span.
const (
	magic   = "tfx job\n"
	version = 2
)

// ErrFile is einsum.ErrJobFile.
var ErrFile = errors.New("einsum: unusable checkpoint or shard")

// Header describes a job.
type Header struct {
	Identity
	Plan    jsontext.Value `json:"plan,omitzero"`
	Outputs []Output       `json:"outputs"` // the value, and then any gradients
	// The slices go in units of Grain.
	Units int `json:"units"`
	Grain int `json:"grain"`
	// Shards is 0 for a whole job. Shard may be Shards, which is the same as 0.
	Shard     int   `json:"shard,omitzero"`
	Shards    int   `json:"shards,omitzero"`
	Workers   []int `json:"workers,omitempty"` // of each rank, unless the job is finished
	BigEndian bool  `json:"big_endian,omitzero"`
}

// Output is a tensor that a job makes.
type Output struct {
	DType   string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Operand int    `json:"operand,omitzero"` // whose gradient it is
	dtype   tensor.DType
}

// newOutput returns the description of a value or a gradient.
func newOutput(spec tensor.Spec, operand int) Output {
	return Output{spec.DType.String(), spec.Shape, operand, spec.DType}
}

var bigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// newSum returns zeros. With gradients, whose terms are added in one long sequence,
// they are of double precision.
func (h *Header) newSum() *Sum {
	s := &Sum{semiring: h.Semiring, scaled: h.Scaled, spread: h.Scaled && h.Gradients, Span: scaled.NoSpan}
	for _, o := range h.Outputs {
		if h.Gradients {
			o.dtype = tensor.Promote(o.dtype, tensor.Float64)
		}
		s.specs = append(s.specs, tensor.Spec{DType: o.dtype, Shape: o.Shape})
	}
	return s
}

func (h *Header) shardName() string {
	if h.Shards == 0 {
		return "the whole job"
	}
	return fmt.Sprintf("shard %d/%d", h.Shard, h.Shards)
}

func (h *Header) shardIndex() int { return h.Shard % max(h.Shards, 1) }

// differs is like Identity.differs, and tells the shards of a job apart.
func (h *Header) differs(other *Header) string {
	if how := h.Identity.differs(&other.Identity); how != "" || h.Shards == other.Shards && h.shardIndex() == other.shardIndex() {
		return how
	}
	return fmt.Sprintf("%s, not %s", h.shardName(), other.shardName())
}

// writeFile writes a file, in which states writes the States.
func writeFile(w io.Writer, h Header, sum *Sum, states func(io.Writer) error) error {
	h.BigEndian = bigEndian
	checksum := sha256.New()
	b := bufio.NewWriterSize(io.MultiWriter(w, checksum), 1<<16)
	_, err := b.WriteString(magic)
	// The first failure to write is that of all that follow.
	for _, err := range []error{err, writeInt(b, version), writeJSON(b, h), sum.Write(b), states(b), b.Flush()} {
		if err != nil {
			return err
		}
	}
	_, err = w.Write(checksum.Sum(nil))
	return err
}

// seal is the checksum at the end of a file.
type seal [sha256.Size]byte

// readSeal returns how a file ends, without checking the rest.
func readSeal(name string) (s seal, err error) {
	f, err := os.Open(name)
	if err != nil {
		return s, err
	}
	if _, err = f.Seek(-sha256.Size, io.SeekEnd); err == nil {
		_, err = io.ReadFull(f, s[:])
	}
	return s, errors.Join(err, f.Close())
}

// File is a file whose checksum is right, and whose header has been read.
type File struct {
	Header
	version uint64
	seal    seal
	file    *os.File
	rest    *io.LimitedReader
}

// refuse returns the error for a file that cannot be used.
func refuse(name string, why error) error {
	if cancelled(why) || errors.Is(why, tensor.ErrNoMemory) {
		return why
	}
	return fmt.Errorf("%w: %s: %w", ErrFile, name, why)
}

// openFile checks a file, which the caller must close.
func openFile(ctx context.Context, name string) (*File, error) {
	// Opening a pipe would wait.
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, refuse(name, errors.New("it is not a regular file"))
	}
	f := new(File)
	if f.file, err = os.Open(name); err != nil {
		return nil, err
	}
	if err = f.verify(ctx); err == nil {
		err = f.readHeader()
	}
	if err != nil {
		f.Close()
		return nil, refuse(name, err)
	}
	return f, nil
}

// Close releases the file.
func (f *File) Close() { _ = f.file.Close() } // it was only read

func (f *File) verify(ctx context.Context) error {
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	var start [len(magic) + 8]byte
	n, err := io.ReadFull(f.file, start[:])
	body, v := info.Size()-int64(len(start))-sha256.Size, binary.LittleEndian.Uint64(start[len(magic):])
	switch n = min(n, len(magic)); {
	case info.Size() == 0:
		return errors.New("it is empty")
	case string(start[:n]) != magic[:n]:
		return errors.New("it is not a checkpoint or a shard of tfx")
	case body < 0:
		return errors.New("it is cut short")
	case err != nil:
		return err
	case v < 1 || v > version:
		return fmt.Errorf("it is of version %d, and this tfx reads versions 1 to %d", v, version)
	}
	f.version = v
	checksum := sha256.New()
	checksum.Write(start[:])
	for left := body; left > 0; left -= maxMessage {
		if _, err := io.CopyN(checksum, f.file, min(left, maxMessage)); err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	if _, err := io.ReadFull(f.file, f.seal[:]); err != nil {
		return err
	}
	if !bytes.Equal(checksum.Sum(nil), f.seal[:]) {
		return errors.New("it is damaged or cut short: the checksum is wrong")
	}
	f.rest = &io.LimitedReader{R: bufio.NewReader(io.NewSectionReader(f.file, int64(len(start)), body)), N: body}
	return nil
}

func (f *File) readHeader() (err error) {
	if f.Header, err = readJSON[Header](f.rest); err != nil {
		return err
	}
	if f.BigEndian != bigEndian {
		return errors.New("it is from a machine of the other byte order")
	}
	if len(f.Outputs) == 0 || f.Gradients != (len(f.Outputs) > 1) || f.Shard < 0 || f.Shard > f.Shards || f.Shards > maxShards ||
		f.Semiring != dotgeneral.Ordinary && (f.Scaled || f.Gradients) {
		return contract.ErrState
	}
	var bytes float64
	for i, o := range f.Outputs {
		dtype, err := tensor.ParseDType(o.DType)
		if err != nil || o.Operand < 0 || o.Operand >= len(f.Operands) || slices.ContainsFunc(o.Shape, func(n int) bool { return n < 0 }) ||
			f.Scaled && tensor.Promote(dtype, tensor.Float32) != dtype || f.Semiring.Check(dtype) != nil {
			return contract.ErrState
		}
		f.Outputs[i].dtype, bytes = dtype, bytes+hostmem.Bytes(o.Shape, dtype.Size())
	}
	if len(f.Workers) == 0 && bytes > float64(f.rest.N) {
		return contract.ErrState
	}
	return nil
}

// Files and messages are made of integers, of 8 bytes with the lowest first, and of
// strings of bytes, each after its length.

func writeInt(w io.Writer, n int64) error { return binary.Write(w, binary.LittleEndian, n) }

func readInt(r io.Reader) (n int64, err error) {
	err = binary.Read(r, binary.LittleEndian, &n)
	return n, err
}

func writeBytes(w io.Writer, b []byte) error {
	err := writeInt(w, int64(len(b)))
	if err == nil {
		_, err = w.Write(b)
	}
	return err
}

// readLength refuses one that goes past the end of the file, or of the part that holds it.
func readLength(r io.Reader) (int64, error) {
	n, err := readInt(r)
	if bounded, ok := r.(*io.LimitedReader); err == nil && (n < 0 || ok && n > bounded.N) {
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}

func readBytes(r io.Reader) ([]byte, error) {
	n, err := readLength(r)
	if err != nil {
		return nil, err
	}
	if err := hostmem.Check(float64(n)); err != nil {
		return nil, err
	}
	b := make([]byte, n, max(n, 16)) // aligned for any dtype
	_, err = io.ReadFull(r, b)
	return b, err
}

func writeJSON(w io.Writer, v any) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return writeBytes(w, text)
}

func readJSON[T any](r io.Reader) (v T, err error) {
	text, err := readBytes(r)
	if err == nil {
		err = json.Unmarshal(text, &v)
	}
	return v, err
}

// State is how far one rank's Work has come.
type State struct {
	Left   ranges.Set     `json:"left"`            // the units still to do
	Detail jsontext.Value `json:"detail,omitzero"` // the Work's own
	Arrays [][]byte       `json:"-"`
}

// write writes the length of the rest, so that rank 0 can pass it on unread.
func (s *State) write(w io.Writer) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	parts, length := append([][]byte{text}, s.Arrays...), 0
	for _, part := range parts {
		length += 8 + len(part)
	}
	err = writeInt(w, int64(length))
	for i := 0; i < len(parts) && err == nil; i++ {
		err = writeBytes(w, parts[i])
	}
	return err
}

func readState(r io.Reader, units int) (*State, error) {
	length, err := readLength(r)
	if err != nil {
		return nil, err
	}
	rest := &io.LimitedReader{R: r, N: length}
	s, err := readJSON[State](rest)
	for err == nil && rest.N > 0 {
		var b []byte
		b, err = readBytes(rest)
		s.Arrays = append(s.Arrays, b)
	}
	if err == nil && !s.Left.ValidBelow(units) {
		err = contract.ErrState
	}
	return &s, err
}

// copyState passes on what State.write wrote, and returns its length.
func copyState(w io.Writer, r io.Reader) (length int64, err error) {
	if length, err = readLength(r); err == nil {
		err = writeInt(w, length)
	}
	if err == nil {
		_, err = io.CopyN(w, r, length)
	}
	return length, err
}

// useState calls use with a state that has the given detail.
func useState(use func(*State) error, left ranges.Set, detail any, arrays [][]byte) error {
	text, err := json.Marshal(detail)
	if err != nil {
		return err
	}
	return use(&State{left, text, arrays})
}
