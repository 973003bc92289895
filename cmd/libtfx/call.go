//go:build unix

package main

// #include "tfx.h"
//
// static int cancelled(tfx_call *call) { return call->cancel(call->context); }
import "C"

import (
	"context"
	"errors"
	"strings"
	"unsafe"

	"github.com/tfx/tfx/cmd/libtfx/internal/guest"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// statuses gives an error the status of the first kind that it matches.
var statuses = []struct {
	kind   error
	status C.tfx_status
}{
	{guest.ErrInternal, C.TFX_INTERNAL},
	{context.Canceled, C.TFX_CANCELLED},
	{guest.ErrLayout, C.TFX_LAYOUT},
	{tensor.ErrDType, C.TFX_DTYPE},
	{tensor.ErrNoMemory, C.TFX_NO_MEMORY},
	{pathopt.ErrTooLarge, C.TFX_TOO_LARGE},
	{einsum.ErrTooSlow, C.TFX_TOO_LARGE},
}

type poller C.tfx_call

func (p *poller) Cancelled() bool {
	return p != nil && p.cancel != nil && C.cancelled((*C.tfx_call)(p)) != 0
}

// serve does the work of one call, and turns its error or its panic into a status and a message.
func serve(call *C.tfx_call, work func(guest.Poll) error) C.tfx_status {
	err := guest.Guard(func() error { return work((*poller)(call)) })
	if err == nil {
		return C.TFX_OK
	}
	if call != nil {
		message, text := unsafe.Slice((*byte)(unsafe.Pointer(&call.message)), len(call.message)), err.Error()
		message[copy(message, strings.ToValidUTF8(text[:min(len(text), len(message)-1)], ""))] = 0
	}
	for _, s := range statuses {
		if errors.Is(err, s.kind) {
			return s.status
		}
	}
	return C.TFX_INVALID
}

func servePlan(call *C.tfx_call, plan C.tfx_plan, work func(guest.Poll, *guest.Plan) error) C.tfx_status {
	return serve(call, func(poll guest.Poll) error {
		p, err := guest.Find(uint64(plan))
		if err != nil {
			return err
		}
		return work(poll, p)
	})
}
