package device_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/testing/devicesim"
	"github.com/tfx/tfx/tensor"
)

func ExampleUpload() {
	gpu := devicesim.New("sim:0", 1<<20) // A program gets its device from cuda.Open.
	host, err := tensor.FromRowMajor([]float64{1, 2, 3, 4}, 2, 2)
	if err != nil {
		log.Fatal(err)
	}
	a, err := device.Upload(gpu, host)
	if err != nil {
		log.Fatal(err)
	}
	square, err := einsum.Contract("ij,jk->ik", a, a)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(square)
	result, err := device.Download(square)
	if err := errors.Join(err, a.Free(), square.Free()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(result)
	// Output:
	// float64[2,2] on sim:0
	// [[ 7 10]
	//  [15 22]]
}
