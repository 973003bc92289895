package uai_test

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/tfx/tfx/network/formats/uai"
	"github.com/tfx/tfx/network/solve"
)

// Two spins prefer to agree, and the second is seen in its state 1.
func ExampleReadEvidence() {
	model, err := uai.Read(strings.NewReader("MARKOV\n2\n2 2\n1\n2 0 1\n4\n3 1 1 3\n"))
	if err != nil {
		log.Fatal(err)
	}
	evidence, err := uai.ReadEvidence(strings.NewReader("1\n1 1\n"), model)
	if err != nil {
		log.Fatal(err)
	}
	assignment, _, err := model.MAP(context.Background(), evidence, solve.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := uai.WriteMAP(os.Stdout, assignment); err != nil {
		log.Fatal(err)
	}
	// Output:
	// MAP
	// 2 1 1
}
