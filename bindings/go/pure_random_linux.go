//go:build !cgo || purego

package redlock

import (
	"runtime"
	"syscall"
	"unsafe"
)

// getrandom is the number of that system call, which package syscall lacks on amd64.
var getrandom = map[string]uintptr{
	"386": 355, "amd64": 318, "arm": 384, "arm64": 278, "loong64": 278, "riscv64": 278, "s390x": 349,
	"mips": 4353, "mipsle": 4353, "mips64": 5313, "mips64le": 5313, "ppc64": 359, "ppc64le": 359,
}[runtime.GOARCH]

// openEntropy gives a function that asks the kernel each time. From Linux 6.11 on,
// crypto/rand expands a key in the process, which the copies of a snapshot may share.
func openEntropy() (func([]byte) error, error) {
	return func(bytes []byte) error {
		for len(bytes) > 0 {
			// Sound: the kernel writes at most that many bytes there, and keeps no pointer.
			size, _, errno := syscall.Syscall(getrandom, uintptr(unsafe.Pointer(&bytes[0])), uintptr(len(bytes)), 0)
			if errno == 0 {
				bytes = bytes[size:]
			} else if errno != syscall.EINTR {
				return errno
			}
		}
		return nil
	}, nil
}
