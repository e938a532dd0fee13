//go:build cgo && !purego

package redlock

// #include <redlock.h>
import "C"

import (
	"time"
	"unsafe"
)

// text lends s to one C call.
func text(s string) (*C.char, C.size_t) {
	size := C.size_t(len(s))
	if s == "" {
		s = "\x00" // An empty string may have no address, and C would take it for NULL.
	}
	// Sound: the library reads at most size bytes, changes none and keeps no pointer.
	return (*C.char)(unsafe.Pointer(unsafe.StringData(s))), size
}

// copyText takes the address of the size, which the call that gives data sets.
func copyText(data *C.char, size *C.size_t) string {
	if data == nil {
		return ""
	}
	return C.GoStringN(data, C.int(*size))
}

func millis(span time.Duration) C.int64_t { return C.int64_t(span.Milliseconds()) }
func duration(ms C.int64_t) time.Duration { return fromMillis(int64(ms)) }

// takeError converts the outcome of a C function, and frees its error.
func takeError(status C.redlock_status, cause *C.redlock_error) error {
	if status == C.REDLOCK_OK || status == C.REDLOCK_PENDING {
		return nil
	}
	defer C.redlock_error_free(cause)
	return fail(kindOf(int(status)), "%s", C.GoString(C.redlock_error_message(cause)))
}

// newOptions gives nil for no choices. The caller frees them with freeOptions.
func newOptions(chosen *choices) *C.redlock_options {
	if chosen == noChoices {
		return nil
	}
	o := C.redlock_options_new()
	if chosen.renew {
		C.redlock_options_renew(o)
	}
	if chosen.fence {
		C.redlock_options_fence(o)
	}
	if chosen.shared {
		C.redlock_options_shared(o)
	}
	if chosen.flexibleLimit {
		C.redlock_options_flexible_limit(o)
	}
	if chosen.atLeast != nil {
		C.redlock_options_at_least(o, millis(*chosen.atLeast))
	}
	if chosen.maxHold != nil {
		C.redlock_options_max_hold(o, millis(*chosen.maxHold))
	}
	if chosen.limit != nil {
		C.redlock_options_limit(o, C.int64_t(*chosen.limit))
	}
	if chosen.permits != nil {
		C.redlock_options_permits(o, C.int64_t(*chosen.permits))
	}
	if chosen.label != nil {
		data, size := text(*chosen.label)
		C.redlock_options_label(o, data, size)
	}
	if chosen.token != nil {
		data, size := text(*chosen.token)
		C.redlock_options_token(o, data, size)
	}
	if chosen.owner != nil {
		data, size := text(*chosen.owner)
		C.redlock_options_owner(o, data, size)
	}
	for _, name := range chosen.also {
		data, size := text(name)
		C.redlock_options_also(o, data, size)
	}
	return o
}

func freeOptions(o *C.redlock_options) {
	if o != nil {
		C.redlock_options_free(o)
	}
}

// takeInfo converts and frees native.
func takeInfo(native *C.redlock_info) Info {
	defer C.redlock_info_free(native)
	size := new(C.size_t)
	info := Info{
		Name:    copyText(C.redlock_info_name(native, size), size),
		Kind:    Kind(C.redlock_info_kind(native)),
		TTL:     duration(C.redlock_info_ttl_ms(native)),
		Limit:   int(C.redlock_info_limit(native)),
		Permits: int(C.redlock_info_permits(native)),
		Waiters: int(C.redlock_info_waiters(native)),
	}
	for i := range C.redlock_info_holders(native) {
		info.Holders = append(info.Holders, Holder{
			Host:    C.GoString(C.redlock_info_holder_host(native, i)),
			PID:     int(C.redlock_info_holder_pid(native, i)),
			TTL:     duration(C.redlock_info_holder_ttl_ms(native, i)),
			Label:   copyText(C.redlock_info_holder_label(native, i, size), size),
			Held:    ifKnown(duration(C.redlock_info_holder_held_ms(native, i))),
			Permits: int(C.redlock_info_holder_permits(native, i)),
			State:   HolderState(C.redlock_info_holder_state(native, i)),
		})
	}
	for i := range C.redlock_info_queue(native) {
		info.Queue = append(info.Queue, Waiter{
			Host:   C.GoString(C.redlock_info_waiter_host(native, i)),
			PID:    int(C.redlock_info_waiter_pid(native, i)),
			Label:  copyText(C.redlock_info_waiter_label(native, i, size), size),
			Mode:   Kind(C.redlock_info_waiter_mode(native, i)),
			Waited: ifKnown(duration(C.redlock_info_waiter_waited_ms(native, i))),
		})
	}
	return info
}
