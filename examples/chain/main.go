// Chain runs a job on a chain of spins or fermions: its lowest states, an evolution or a thermal
// state. It leaves all but the largest bond to the defaults. docs/guides/chains.md describes the file.
//
//	go run ./examples/chain examples/chain/hubbard.json
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"os/signal"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network/mps"
)

type result struct {
	Energies  []float64 `json:"energies,omitempty"`
	Measured  []float64 `json:"measured"`
	LogZ      []float64 `json:"log_z,omitempty"`
	Converged *bool     `json:"converged,omitempty"`
}

// steps divides a span into steps that are no longer than the job's.
func (j job) steps(span float64) (mps.TDVPOptions, error) {
	count := math.Ceil(math.Abs(span)/j.Step - 1e-9)
	if !(j.Step > 0 && count < 1e9) || j.Bond < 1 {
		return mps.TDVPOptions{}, fmt.Errorf("the step is %v and the bond %d; both must be positive", j.Step, j.Bond)
	}
	return mps.TDVPOptions{TimeStep: span / max(count, 1), Steps: int(count), Truncation: linalg.Truncation{MaxRank: j.Bond}}, nil
}

// expectation is how a state measures a product of operators.
type expectation func(...mps.SiteOperator) (complex128, error)

func (j job) solve(ctx context.Context, site mps.Site, progress func(energy float64)) (r result, expect expectation, err error) {
	sites, err := mps.Chain(j.N, site)
	if err != nil {
		return r, nil, err
	}
	sum, err := j.hamiltonian(site)
	if err != nil {
		return r, nil, err
	}
	if j.Task == "thermal" {
		opts, err := j.steps(j.Beta)
		if err != nil {
			return r, nil, err
		}
		t, err := mps.Thermal(ctx, &sum, sites, opts)
		return result{Energies: []float64{t.Energy}, LogZ: []float64{t.LogZ}}, t.Expect, err
	}
	h, err := sum.MPO(sites)
	if err != nil {
		return r, nil, err
	}
	start, err := site.Product(sites, j.Start[:min(len(j.Start), j.N)]...)
	if err != nil {
		return r, nil, err
	}
	switch j.Task {
	case "evolve":
		opts, err := j.steps(j.Time)
		if err != nil {
			return r, nil, err
		}
		end, err := mps.TDVP(ctx, h, start, opts)
		return r, end.State.Expect, err
	case "ground":
		converged, count := true, max(j.States, 1)
		var runs int
		states, err := mps.Lowest(ctx, h, start, count, mps.DMRGOptions{BondDims: []int{j.Bond}, Progress: func(s mps.Sweep) {
			if s.Number == 1 {
				runs++
			}
			if runs == 1 {
				progress(s.Energy)
			}
		}})
		if err != nil && (!errors.Is(err, linalg.ErrNotConverged) || len(states) == 0) {
			return r, nil, err
		}
		for _, s := range states {
			r.Energies, converged = append(r.Energies, s.Energy), converged && s.Converged
		}
		r.Converged = &converged
		return r, states[0].State.Expect, nil
	}
	return r, nil, fmt.Errorf("the task is %q, not ground, evolve or thermal", j.Task)
}

func run(ctx context.Context, path string, w io.Writer) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var j job
	if err := json.Unmarshal(text, &j); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	site, err := j.site()
	if err != nil {
		return err
	}
	// A slip in what is to be measured should not wait for the end of the run.
	measured := make([][]mps.SiteOperator, len(j.Measure))
	for k, list := range j.Measure {
		if measured[k], err = operators(site, list); err != nil {
			return fmt.Errorf("measurement %d: %w", k, err)
		}
	}
	out := json.NewEncoder(w)
	r, expect, err := j.solve(ctx, site, func(energy float64) { _ = out.Encode(map[string]float64{"energy": energy}) })
	if err != nil {
		return err
	}
	r.Measured = make([]float64, len(measured))
	for k, factors := range measured {
		x, err := expect(factors...)
		if err != nil {
			return err
		}
		r.Measured[k] = real(x)
	}
	return out.Encode(r)
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: chain JOB.json")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1], os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}
