//go:build gorgonia

package cuda_test

import (
	"fmt"
	"log"

	"gorgonia.org/cu"

	"github.com/tfx/tfx/device/cuda"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

// A program that has made a context current squares a matrix in its own memory.
func ExampleOpenContext() {
	context, err := cu.CurrentContext()
	if err != nil {
		log.Fatal(err)
	}
	pointer, err := cu.MemAlloc(512 * 512 * 8)
	if err != nil {
		log.Fatal(err)
	}
	gpu, err := cuda.OpenContext(context, cuda.Options{})
	if err != nil {
		log.Fatal(err)
	}
	a, err := gpu.Wrap(pointer, tensor.Float64, 512, 512) // no copy; the memory stays yours
	if err != nil {
		log.Fatal(err)
	}
	c, err := einsum.Contract("ij,jk->ik", a, a)
	if err != nil {
		log.Fatal(err)
	}
	result, err := gpu.Pointer(c) // a cu.DevicePtr
	fmt.Println(result, err, gpu.Close())
}
