package redlock

// #include <redlock.h>
import "C"

import (
	"math"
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

func duration(ms C.int64_t) time.Duration {
	return time.Duration(min(int64(ms), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// ttlMillis explains a number without a unit, which the library would see as 0.
// The limits are the library's to check.
func ttlMillis(ttl time.Duration) (C.int64_t, error) {
	if 0 < ttl && ttl < time.Millisecond {
		return 0, fail(ErrInvalid, "the ttl is %v; give it a unit, as in 10*time.Second", ttl)
	}
	return C.int64_t(ttl.Milliseconds()), nil
}
