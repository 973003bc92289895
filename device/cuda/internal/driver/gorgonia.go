//go:build gorgonia

package driver

import (
	"errors"
	"fmt"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/tfx/tfx/internal/base/hostmem"
)

// borrowed is a context that belongs to a user of gorgonia.org/cu.
type borrowed struct {
	context   cu.CUContext
	stream    cu.Stream
	modules   []cu.Module
	functions []cu.Function
	words     []unsafe.Pointer
}

// Borrow returns the Driver for a context, which it does not destroy.
func Borrow(context cu.CUContext) Driver { return &borrowed{context: context} }

// named gives an error of package cu the form of the other Driver's.
func named(function string, err error) error {
	if errors.Is(err, cu.OutOfMemory) {
		err = hostmem.ErrNoMemory
	}
	if err != nil {
		return fmt.Errorf("%s: %w", function, err)
	}
	return nil
}

func (b *borrowed) Enter() error { return named("cuCtxPushCurrent", cu.PushCurrentCtx(b.context)) }

func (b *borrowed) Leave() error {
	_, err := cu.PopCurrentCtx()
	return named("cuCtxPopCurrent", err)
}

func (b *borrowed) Start() (Device, uintptr, error) {
	gpu, err := cu.CurrentDevice()
	if err != nil {
		return Device{}, 0, named("cuCtxGetDevice", err)
	}
	memory, err := gpu.TotalMem()
	if err != nil {
		return Device{}, 0, named("cuDeviceTotalMem", err)
	}
	d := Device{Ordinal: int(gpu), Memory: int(memory), Version: cu.Version()}
	var unified, integrated int
	for attribute, field := range map[cu.DeviceAttribute]*int{
		cu.MultiprocessorCount: &d.Processors, cu.ComputeCapabilityMajor: &d.Major, cu.ComputeCapabilityMinor: &d.Minor,
		cu.UnifiedAddressing: &unified, cu.Integrated: &integrated,
	} {
		if *field, err = gpu.Attribute(attribute); err != nil {
			return d, 0, named("cuDeviceGetAttribute", err)
		}
	}
	d.Unified, d.Integrated = unified != 0, integrated != 0
	// A blocking stream keeps order with what the context's owner does on the default one.
	b.stream, err = cu.MakeStream(cu.DefaultStream)
	return d, uintptr(unsafe.Pointer(b.stream.C())), named("cuStreamCreate", err)
}

func (b *borrowed) Stop() (err error) {
	for _, module := range b.modules {
		err = errors.Join(err, named("cuModuleUnload", module.Unload()))
	}
	if b.stream != cu.NoStream {
		err = errors.Join(err, named("cuStreamDestroy", b.stream.Destroy()))
	}
	return err
}

func (b *borrowed) Release() error { return nil }

func (b *borrowed) Available() (int, error) {
	free, _, err := cu.MemInfo()
	return int(free), named("cuMemGetInfo", err)
}

func (b *borrowed) Alloc(bytes int) (Address, error) {
	address, err := cu.MemAlloc(int64(bytes))
	return Address(address), named("cuMemAlloc", err)
}

func (b *borrowed) Free(address Address) error {
	return named("cuMemFree", cu.MemFree(cu.DevicePtr(address)))
}

func (b *borrowed) Upload(dst Address, src []byte) error {
	return named("cuMemcpyHtoDAsync", cu.MemcpyHtoDAsync(cu.DevicePtr(dst), unsafe.Pointer(unsafe.SliceData(src)), int64(len(src)), b.stream))
}

func (b *borrowed) Download(dst []byte, src Address) error {
	return named("cuMemcpyDtoHAsync", cu.MemcpyDtoHAsync(unsafe.Pointer(unsafe.SliceData(dst)), cu.DevicePtr(src), int64(len(dst)), b.stream))
}

func (b *borrowed) Synchronize() error { return named("cuStreamSynchronize", b.stream.Synchronize()) }

func (b *borrowed) Load(image []byte, name string) (Function, error) {
	module, err := cu.LoadData(string(image))
	if err != nil {
		return 0, named("cuModuleLoadData", err)
	}
	function, err := module.Function(name)
	b.modules, b.functions = append(b.modules, module), append(b.functions, function)
	return Function(len(b.functions) - 1), named("cuModuleGetFunction", err)
}

// Launch passes the struct as words, since package cu takes only parameters of 8 bytes.
// It copies them side by side, and the driver reads the whole struct from the first.
func (b *borrowed) Launch(f Function, blocks, threads int, parameter []uint64) error {
	b.words = b.words[:0]
	for i := range parameter {
		b.words = append(b.words, unsafe.Pointer(&parameter[i]))
	}
	return named("cuLaunchKernel", b.functions[f].Launch(blocks, 1, 1, threads, 1, 1, 0, b.stream, b.words))
}
