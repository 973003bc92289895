package driver

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

// Compiler is NVRTC, set for one kind of GPU. It needs no context, and is safe for
// concurrent use.
type Compiler struct {
	target                   string
	create, compile, destroy procedure
	log, image               output
}

// output is a pair of functions that give the size of something, and then its bytes.
type output struct{ size, get procedure }

func (o output) read(program uintptr) ([]byte, error) {
	var size int
	if err := o.size.call(program, uintptr(unsafe.Pointer(&size))); err != nil {
		return nil, err
	}
	data := make([]byte, size+1)
	return data, o.get.call(program, uintptr(unsafe.Pointer(&data[0])))
}

// NewCompiler loads NVRTC.
func NewCompiler(d Device) (*Compiler, error) {
	l, err := openFirst("NVRTC", toolkits(d, nvrtc12File, nvrtc13File)...)
	if err != nil {
		return nil, err
	}
	errorString := l.find("nvrtcGetErrorString")
	l.explain = func(status int32) error { return errors.New(errorString.text(status)) }
	c := &Compiler{
		create: l.find("nvrtcCreateProgram"), compile: l.find("nvrtcCompileProgram"), destroy: l.find("nvrtcDestroyProgram"),
		log:   output{l.find("nvrtcGetProgramLogSize"), l.find("nvrtcGetProgramLog")},
		image: output{l.find("nvrtcGetCUBINSize"), l.find("nvrtcGetCUBIN")},
	}
	ptx := output{l.find("nvrtcGetPTXSize"), l.find("nvrtcGetPTX")}
	countTargets, listTargets := l.find("nvrtcGetNumSupportedArchs"), l.find("nvrtcGetSupportedArchs")
	if l.missing != nil {
		return nil, l.missing
	}
	var count int32
	if err := countTargets.call(uintptr(unsafe.Pointer(&count))); err != nil {
		return nil, err
	}
	targets := make([]int32, count)
	if err := listTargets.call(uintptr(unsafe.Pointer(unsafe.SliceData(targets)))); err != nil {
		return nil, err
	}
	capability := int32(10*d.Major + d.Minor)
	switch i, known := slices.BinarySearch(targets, capability); {
	case known:
		c.target = fmt.Sprint("sm_", capability)
	case i > 0:
		// The driver translates an older GPU's PTX for one that NVRTC does not know.
		c.target, c.image = fmt.Sprint("compute_", targets[i-1]), ptx
	default:
		return nil, fmt.Errorf("%w: %s cannot compile for compute capability %d.%d", ErrUnavailable, l.file, d.Major, d.Minor)
	}
	return c, nil
}

// Compile returns what Driver.Load takes.
func (c *Compiler) Compile(source string) (image []byte, err error) {
	// NVRTC would take over SIGINT and SIGTERM, and leave Go's handlers unfit to run.
	keepingSignals(func() { image, err = c.build(source) })
	return image, err
}

func (c *Compiler) build(source string) (image []byte, err error) {
	var program uintptr
	const headers, headerSources, headerNames = 0, 0, 0
	if err := c.create.call(uintptr(unsafe.Pointer(&program)), uintptr(unsafe.Pointer(terminated(source))),
		uintptr(unsafe.Pointer(terminated("tfx.cu"))), headers, headerSources, headerNames); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, c.destroy.call(uintptr(unsafe.Pointer(&program)))) }()

	// With no contraction of a*b + c, a fused expression rounds as its separate steps do.
	options := []*byte{terminated("--gpu-architecture=" + c.target), terminated("--std=c++17"), terminated("--fmad=false")}
	if err := c.compile.call(program, uintptr(len(options)), uintptr(unsafe.Pointer(&options[0]))); err != nil {
		log, logErr := c.log.read(program)
		if logErr != nil {
			return nil, errors.Join(err, logErr)
		}
		return nil, fmt.Errorf("%w: %s", err, cString(&log[0]))
	}
	return c.image.read(program)
}
