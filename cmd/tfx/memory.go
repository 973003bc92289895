package main

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/report"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/atomicfile"
	"github.com/tfx/tfx/internal/base/hostmem"
)

// longWait is the predicted time above which the user is told of it.
const longWait = time.Minute

// fit returns a plan that there is memory for, besides that of the operands.
func (f *einsumFlags) fit(cmd *cobra.Command, job einsum.Job, plan *einsum.Plan, operandBytes float64) (*einsum.Plan, error) {
	processes := float64(max(job.Shards, 1))
	if f.world != nil {
		processes *= float64(f.world.Size())
	}
	if f.world != nil || job.Shards > 0 || exists(job.Checkpoint) {
		if err := f.checkRoom(plan, operandBytes); err != nil {
			return nil, err
		}
	} else if fitted, err := job.Fit(context.Background(), plan, operandBytes); err != nil {
		return nil, err
	} else if fitted != plan {
		short := hostmem.FormatBytes(plan.PeakMemory()) + " is not available"
		if f.grad {
			short = "the gradients need more memory than is available"
		}
		cmd.PrintErrf("tfx: %s, so this runs in %.0f slices\n", short, math.Exp2(fitted.Tree().Log2Slices()))
		plan = fitted
	}
	slices := math.Round(math.Exp2(plan.Tree().Log2Slices()))
	if slices < processes {
		cmd.PrintErrf("tfx: the plan has work for only %.0f of %.0f processes; --slice or --max-size gives it more slices\n", slices, processes)
	}
	seconds := plan.Seconds() / min(processes, slices)
	if f.grad {
		seconds *= 3 // two products back for each one forward
	}
	if seconds > longWait.Seconds() && f.memory == nil && !exists(job.Checkpoint) {
		cmd.PrintErrf("tfx: this will take about %s\n", report.Duration(seconds))
	}
	return plan, nil
}

// checkRoom refuses a plan that cannot be sliced further, as other runs share it, if
// the ranks on this machine do not all fit.
func (f *einsumFlags) checkRoom(plan *einsum.Plan, operandBytes float64) error {
	need, ranks := operandBytes, 1
	if f.memory == nil {
		need += plan.PeakMemory()
	}
	if f.world != nil {
		_, ranks = f.world.Node()
	}
	err := hostmem.Check(need * float64(ranks))
	if err != nil && f.checkpoint != "" && f.first() {
		// What has taken the memory may be this very job.
		unlock, busy := atomicfile.Lock(context.Background(), f.checkpoint)
		if busy != nil {
			return fmt.Errorf("%s: %w", f.checkpoint, busy)
		}
		unlock()
	}
	if err != nil && ranks > 1 {
		err = fmt.Errorf("for the %d ranks on this machine: %w", ranks, err)
	}
	if err != nil {
		return fmt.Errorf("%w; a job keeps to one plan, so start it with a lower --max-memory", err)
	}
	return nil
}
