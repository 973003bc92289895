//go:build unix

// Libtfx is tfx as a C library, with the interface in tfx.h. It is the only package that
// needs cgo, and only converts: package guest does the work.
//
//	go build -buildmode=c-shared -o libtfx.so ./cmd/libtfx
package main

// #include "tfx.h"
import "C"

import (
	"unsafe"

	"github.com/tfx/tfx/cmd/libtfx/internal/guest"
	"github.com/tfx/tfx/internal/base/scratch"
)

func init() { scratch.BeGuest() }

func main() {}

//export tfxGoSetThreads
func tfxGoSetThreads(threads C.int, call *C.tfx_call) C.tfx_status {
	return serve(call, func(guest.Poll) error { return guest.SetThreads(int(threads)) })
}

//export tfxGoEinsum
func tfxGoEinsum(expr *C.char, operands *C.tfx_array, n C.size_t, result *C.tfx_array, call *C.tfx_call) C.tfx_status {
	return serve(call, func(poll guest.Poll) error {
		return guest.Einsum(poll, borrow(expr), arrays(operands, n), array(result))
	})
}

//export tfxGoEinsumResult
func tfxGoEinsumResult(expr *C.char, operands *C.tfx_array, n C.size_t, result *C.tfx_spec, call *C.tfx_call) C.tfx_status {
	return serve(call, func(poll guest.Poll) error {
		p, err := guest.Cached(poll, borrow(expr), arrays(operands, n))
		if err != nil {
			return err
		}
		return storeSpec(result, p)
	})
}

//export tfxGoSearch
func tfxGoSearch(expr *C.char, operands *C.tfx_array, n C.size_t, opts *C.tfx_options, tree *C.tfx_tree, call *C.tfx_call) C.tfx_status {
	return serve(call, func(poll guest.Poll) error {
		if tree == nil {
			return guest.ErrNull
		}
		found, err := guest.Search(poll, C.GoString(expr), arrays(operands, n), options(opts))
		storeTree(tree, found)
		return err
	})
}

//export tfxGoPlanNew
func tfxGoPlanNew(expr *C.char, operands *C.tfx_array, n C.size_t, opts *C.tfx_options, plan *C.tfx_plan, call *C.tfx_call) C.tfx_status {
	return serve(call, func(poll guest.Poll) error {
		if plan == nil {
			return guest.ErrNull
		}
		*plan = 0
		p, err := guest.NewPlan(poll, C.GoString(expr), arrays(operands, n), options(opts))
		if err == nil {
			*plan = C.tfx_plan(guest.Keep(p))
		}
		return err
	})
}

//export tfxGoPlanTree
func tfxGoPlanTree(plan C.tfx_plan, tree *C.tfx_tree, call *C.tfx_call) C.tfx_status {
	return servePlan(call, plan, func(_ guest.Poll, p *guest.Plan) error {
		if tree == nil {
			return guest.ErrNull
		}
		storeTree(tree, p.Describe())
		return nil
	})
}

//export tfxGoPlanResult
func tfxGoPlanResult(plan C.tfx_plan, result *C.tfx_spec, call *C.tfx_call) C.tfx_status {
	return servePlan(call, plan, func(_ guest.Poll, p *guest.Plan) error { return storeSpec(result, p) })
}

//export tfxGoPlanRun
func tfxGoPlanRun(plan C.tfx_plan, operands *C.tfx_array, n C.size_t, result *C.tfx_array, exponent *C.int64_t, call *C.tfx_call) C.tfx_status {
	return servePlan(call, plan, func(poll guest.Poll, p *guest.Plan) error {
		return p.Run(poll, arrays(operands, n), array(result), (*int64)(exponent))
	})
}

//export tfxGoPlanGradients
func tfxGoPlanGradients(plan C.tfx_plan, operands *C.tfx_array, n C.size_t, cotangent, result, gradients *C.tfx_array, exponent *C.int64_t, call *C.tfx_call) C.tfx_status {
	return servePlan(call, plan, func(poll guest.Poll, p *guest.Plan) error {
		return p.Gradients(poll, arrays(operands, n), array(cotangent), array(result), arrays(gradients, n), (*int64)(exponent))
	})
}

//export tfxGoPlanAssignment
func tfxGoPlanAssignment(plan C.tfx_plan, operands *C.tfx_array, n C.size_t, values *C.ptrdiff_t, length C.size_t, call *C.tfx_call) C.tfx_status {
	return servePlan(call, plan, func(poll guest.Poll, p *guest.Plan) error {
		return p.Assignment(poll, arrays(operands, n), slice((*int)(unsafe.Pointer(values)), length))
	})
}

//export tfxGoPlanFree
func tfxGoPlanFree(plan C.tfx_plan) { guest.Free(uint64(plan)) }
