package residencytest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/graph/typed"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

// transfer takes views on either side of an upload.
func (s suite) transfer() {
	type view func(*tensor.Tensor) (*tensor.Tensor, error)
	for _, dtype := range []tensor.DType{tensor.Bool, tensor.Int32, tensor.Complex128} {
		host := s.random(dtype, []int{4, 5, 4})[0]
		for _, view := range []view{
			func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Reshape(-1, 2) },
			func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Transpose(2, 1, 0) },
			func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Slice(1, 4, -1, -2) },
			func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Slice(1, 2, 2, 1) },
			func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Index(2, 3) },
			func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.ExtractDiag(0, 2) },
			func(t *tensor.Tensor) (*tensor.Tensor, error) { return t.Broadcast(2, 4, 5, 4) },
		} {
			want := s.must(view(host))
			s.same(s.upload(want)[0], want)
			s.same(s.must(view(s.upload(host)[0])), want)
		}
	}
}

func (s suite) hostAccess() {
	in := s.upload(append(s.random(f64, []int{2, 3}, []int{3}), s.random(tensor.Complex128, []int{2, 2})...)...)
	t, dir := in[0], s.TempDir()
	var written bytes.Buffer
	var labelled network.Network
	labelled.Add(network.New(graph.Eager(nil, in[1]), network.NewIndex(3)))
	s.stays(0, func() {
		for what, err := range map[string]error{
			"At":      second(t.At(0, 0)),
			"Set":     t.Set(1.0, 0, 0),
			"As":      second(tensor.As[float64](t)),
			"Cast":    second(t.Cast(tensor.Float32)),
			"Clone":   second(t.Clone()),
			"Reshape": second(s.must(t.Transpose(1, 0)).Reshape(6)),
			"Matrix":  second(t.Matrix()),
			"Vector":  second(in[1].Vector()),
			"CMatrix": second(in[2].CMatrix()),
			"Write":   npy.Write(&written, t),
			"Save":    npy.Save(s.Context(), filepath.Join(dir, "t.npy"), t),
			"network": labelled.Save(s.Context(), filepath.Join(dir, "n.npz")),
		} {
			s.refused(what, err)
		}
		var last error
		for x := range t.Values() {
			last, _ = x.(error)
		}
		s.refused("Values", last)
		for _, text := range []string{t.String(), fmt.Sprintf("%+.2f", t), graph.Eager(nil, t).String()} {
			if want := "float64[2,3] on " + s.gpu.String(); text != want {
				s.Errorf("it prints as %q, want %q", text, want)
			}
		}
	})
	if files, err := os.ReadDir(dir); err != nil || len(files)+written.Len() > 0 {
		s.Errorf("the refused writes left %v and %d bytes, with error %v", files, written.Len(), err)
	}
}

func (s suite) mixing() {
	host := s.random(f64, []int{3, 3})[0]
	here, there := s.upload(host)[0], s.must(device.Upload(newMeter(s.gpu.Memory), host))
	dense, err := tensor.As[float64](host)
	s.check(err)
	x := graph.Input(f64, 3, 3)
	program, err := engine.Compile(x.Neg())
	s.check(err)
	onCPU, onDevice := s.plans("ij,jk", einsum.Options{}, host, host)
	slicedCPU, slicedDevice := s.plans("ij,jk", einsum.Options{Sliced: []int{'j'}}, host, host)
	s.stays(0, func() {
		for where, other := range map[string]*tensor.Tensor{"the host": host, "another device": there} {
			for what, err := range map[string]error{
				"Contract":        second(einsum.Contract("ij,jk", here, other)),
				"Contract first":  second(einsum.Contract("ij,jk", other, here)),
				"Run":             second(onDevice.Run(s.Context(), here, other)),
				"sliced Run":      second(slicedDevice.Run(s.Context(), other, here)),
				"RunInto":         onDevice.RunInto(s.Context(), other, here, here),
				"Eager":           graph.Eager(s.gpu, other).Err(),
				"Add":             graph.Eager(nil, here).Add(graph.Eager(nil, other)).Err(),
				"Add first":       graph.Eager(nil, other).Add(graph.Eager(nil, here)).Err(),
				"Apply":           slicedCPU.Apply(graph.Eager(nil, other), graph.Eager(nil, here)).Err(),
				"Bind":            second(engine.New(engine.Options{Backend: s.gpu}).Bind(s.Context(), program, engine.Bind(x, other))),
				"DynamicTruncate": graph.Eager(nil, other).DynamicTruncate(graph.Eager(nil, here).Sum(), 0).Err(),
			} {
				s.refused(what+" with "+where, err)
			}
		}
		_, _, scaled := onCPU.RunScaled(s.Context(), here, here)
		for what, err := range map[string]error{
			"Run":        second(onCPU.Run(s.Context(), here, here)),
			"RunScaled":  scaled,
			"Eager":      graph.Eager(cpu.Default(), here).Err(),
			"Eval":       second(engine.Eval(x.Neg(), engine.Bind(x, here))),
			"Upload":     second(device.Upload(cpu.Default(), here)),
			"two copies": second(device.Upload(s.gpu, there)),
			"Lanczos":    second(linalg.Lanczos(s.Context(), func(value) value { return graph.Eager(nil, here) }, graph.Eager(nil, host), linalg.LanczosOptions{})),
			"typed":      second(typed.Neg(s.gpu, dense)),
		} {
			s.refused(what, err)
		}
	})
}

func (s suite) free() {
	t := s.upload(s.random(f64, []int{3, 3})...)[0]
	view, v := s.must(t.Index(1, 2)), graph.Eager(nil, t)
	program, err := engine.Compile(graph.Data(t).Neg())
	s.check(err)
	bound, err := engine.New(engine.Options{Backend: s.gpu}).Bind(s.Context(), program)
	s.check(err)
	if s.check(errors.Join(view.Free(), t.Free())); s.gpu.tensors() != 0 {
		s.Error("Free left the memory allocated")
	}
	s.refused("Download", second(device.Download(view)))
	s.refused("Contract", second(einsum.Contract("i->", view)))
	s.refused("Neg", v.Neg().Err())
	s.refused("Run", second(bound.Run(s.Context())))
	if got, want := view.String(), "float64[3] on "+s.gpu.String()+" (freed)"; got != want {
		s.Errorf("it prints as %q, want %q", got, want)
	}
}

// collect makes ten times the garbage that the device holds.
func (s suite) collect() {
	const n = 1 << 12
	s.gpu.limit = 4 * 8 * n
	host := s.random(f64, []int{n})[0]
	v := graph.Eager(nil, s.upload(host)[0])
	for range 40 {
		v = v.Neg()
	}
	s.same(s.must(v.Tensor()), host)
	_, err := device.Upload(s.gpu, s.random(f64, []int{4 * n})[0])
	if short, ok := errors.AsType[*tensor.MemoryError](err); !ok || short.Need != 4*8*n || short.Available != 3*8*n {
		s.Errorf("uploading too much gave error %v", err)
	}
	runtime.KeepAlive(v)
}

func (s suite) unsupported() {
	a := graph.Eager(nil, s.upload(s.random(f64, []int{3, 3})...)[0])
	s.stays(0, func() {
		u, _, _ := linalg.SVD(a)
		q, _ := linalg.QR(a)
		for what, err := range map[string]error{
			"SVD":          u.Err(),
			"QR":           q.Err(),
			"Solve":        linalg.Solve(a, a).Err(),
			"Lanczos":      second(linalg.Lanczos(s.Context(), (*graph.Value).Neg, a, linalg.LanczosOptions{})),
			"LeastSquares": linalg.LeastSquares(a, a).Err(),
			"Cholesky":     linalg.Cholesky(a).Err(),
			"Expm":         linalg.Expm(a).Err(),
			"TruncatedSVD": linalg.TruncatedSVD(a, linalg.Truncation{MaxRank: 1}).Left.Err(),
		} {
			if !errors.Is(err, errors.ErrUnsupported) {
				s.Errorf("%s: got error %v, want ErrUnsupported", what, err)
			}
		}
	})
}
