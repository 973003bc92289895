package formats_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network/formats"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleLoad() {
	ctx := context.Background()
	c, err := formats.Load("testdata/chain.json")
	check(err)
	sliced, err := c.Lookup("bond")
	check(err)
	plan, err := c.Plan(ctx, einsum.Options{Sliced: sliced})
	check(err)
	fmt.Println(c.Name, plan.Tree().Path(), plan.Result()) // chain [[1 2] [0 1]] float64[100,4]
	// Output: chain [[1 2] [0 1]] float64[100,4]
}
