package netjson_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network/formats/netjson"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

const file = `{"inputs": ["ij", "jk"], "output": "ik", "size_dict": {"i": 8, "j": 4, "k": 8}}`

func ExampleRead() {
	c, err := netjson.Read(strings.NewReader(file))
	check(err)
	fmt.Println(c.Expr, c.Specs, c.Spell(1).Text)

	_, err = netjson.Read(strings.NewReader(`{"output": "", "size_dict": {"i": 8},
		"inputs": ["ij"]}`))
	fmt.Println(err)
	// Output:
	// [0 1],[1 2]->[0 2] [float64[8,4] float64[4,8]] j
	// line 2: label "j", on tensor 0, has no size
}

func ExampleReadPath() {
	ctx := context.Background()
	c, err := netjson.Read(strings.NewReader(file))
	check(err)

	opts, err := netjson.ReadPath(strings.NewReader(`{"path": [[0, 1]], "sliced": ["j"]}`), c, "")
	check(err)
	plan, err := c.Plan(ctx, opts)
	check(err)
	fmt.Println(plan.Tree().Path(), plan.Tree().Log2Slices()) // [[0 1]] 2
	// Output: [[0 1]] 2
}

func ExampleWriteTree() {
	c, err := netjson.Read(strings.NewReader(file))
	check(err)
	plan, err := c.Plan(context.Background(), einsum.Options{})
	check(err)
	check(netjson.WriteTree(os.Stdout, c, plan))
	// Output: {"version":1,"label-type":"Char","inputs":[["i","j"],["j","k"]],"output":["i","k"],"size":{"i":8,"j":4,"k":8},"tree":{"isleaf":false,"args":[{"isleaf":true,"tensorindex":1},{"isleaf":true,"tensorindex":2}],"eins":{"ixs":[["i","j"],["j","k"]],"iy":["i","k"]}}}
}
