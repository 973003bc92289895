package driver

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/tfx/tfx/internal/base/hostmem"
)

// From cuda.h.
const (
	errorOutOfMemory  = 2
	streamNonBlocking = 1

	attributeProcessors = 16
	attributeIntegrated = 18
	attributeUnified    = 41
	attributeMajor      = 75
	attributeMinor      = 76
)

// cuda is the driver's library.
type cuda struct {
	version procedure

	deviceCount, deviceGet, deviceName, deviceMemory, deviceAttribute procedure
	retain, release, push, pop                                        procedure
	streamCreate, streamDestroy, streamSynchronize                    procedure
	memoryInfo, alloc, free, upload, download                         procedure
	moduleLoad, moduleFunction, moduleUnload, launch                  procedure
}

var loadCUDA = sync.OnceValues(func() (*cuda, error) {
	l, err := openFirst("NVIDIA's driver", driverFile)
	if err != nil {
		return nil, err
	}
	// cuda.h turns a name into that of its current version, which ends in _v2.
	c := &cuda{
		version:     l.find("cuDriverGetVersion"),
		deviceCount: l.find("cuDeviceGetCount"), deviceGet: l.find("cuDeviceGet"), deviceName: l.find("cuDeviceGetName"),
		deviceMemory: l.find("cuDeviceTotalMem_v2"), deviceAttribute: l.find("cuDeviceGetAttribute"),
		retain: l.find("cuDevicePrimaryCtxRetain"), release: l.find("cuDevicePrimaryCtxRelease_v2"),
		push: l.find("cuCtxPushCurrent_v2"), pop: l.find("cuCtxPopCurrent_v2"),
		streamCreate: l.find("cuStreamCreate"), streamDestroy: l.find("cuStreamDestroy_v2"),
		streamSynchronize: l.find("cuStreamSynchronize"),
		memoryInfo:        l.find("cuMemGetInfo_v2"), alloc: l.find("cuMemAlloc_v2"), free: l.find("cuMemFree_v2"),
		upload: l.find("cuMemcpyHtoDAsync_v2"), download: l.find("cuMemcpyDtoHAsync_v2"),
		moduleLoad: l.find("cuModuleLoadData"), moduleFunction: l.find("cuModuleGetFunction"),
		moduleUnload: l.find("cuModuleUnload"), launch: l.find("cuLaunchKernel"),
	}
	initialize, errorName := l.find("cuInit"), l.find("cuGetErrorName")
	if l.missing != nil {
		return nil, l.missing
	}
	l.explain = func(status int32) error {
		if status == errorOutOfMemory {
			return hostmem.ErrNoMemory
		}
		var name *byte
		if !errorName.succeeds(uintptr(status), uintptr(unsafe.Pointer(&name))) {
			return fmt.Errorf("error %d", status)
		}
		return errors.New(cString(name))
	}
	if err := initialize.call(0); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return c, nil
})

// Devices lists the GPUs.
func Devices() ([]Device, error) {
	c, err := loadCUDA()
	if err != nil {
		return nil, err
	}
	var count int32
	if err := c.deviceCount.call(uintptr(unsafe.Pointer(&count))); err != nil {
		return nil, err
	}
	if count == 0 {
		return nil, fmt.Errorf("%w: the driver finds no GPU", ErrUnavailable)
	}
	devices := make([]Device, count)
	for i := range devices {
		if devices[i], err = c.describe(i); err != nil {
			return nil, err
		}
	}
	return devices, nil
}

func (c *cuda) device(ordinal int) (uintptr, error) {
	var handle int32
	err := c.deviceGet.call(uintptr(unsafe.Pointer(&handle)), uintptr(ordinal))
	return uintptr(handle), err
}

func (c *cuda) describe(ordinal int) (Device, error) {
	handle, err := c.device(ordinal)
	if err != nil {
		return Device{}, err
	}
	d := Device{Ordinal: ordinal}
	var name [256]byte
	var version int32
	err = errors.Join(
		c.version.call(uintptr(unsafe.Pointer(&version))),
		c.deviceName.call(uintptr(unsafe.Pointer(&name)), uintptr(len(name)-1), handle),
		c.deviceMemory.call(uintptr(unsafe.Pointer(&d.Memory)), handle))
	attribute := func(which uintptr) int {
		var value int32
		err = errors.Join(err, c.deviceAttribute.call(uintptr(unsafe.Pointer(&value)), which, handle))
		return int(value)
	}
	d.Name, d.Processors, d.Unified = cString(&name[0]), attribute(attributeProcessors), attribute(attributeUnified) != 0
	d.Major, d.Minor, d.Version = attribute(attributeMajor), attribute(attributeMinor), int(version)
	d.Integrated = attribute(attributeIntegrated) != 0
	return d, err
}
