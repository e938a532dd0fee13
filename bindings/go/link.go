package redlock

// pkg-config always adds -lredlock, which finds the shared library. In a static
// build the archive comes first, so --as-needed drops that one.

/*
#cgo !redlock_static pkg-config: redlock
#cgo redlock_static pkg-config: --static redlock
#cgo redlock_static LDFLAGS: -l:libredlock.a -Wl,--as-needed
*/
import "C"
