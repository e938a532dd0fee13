//go:build (!cgo || purego) && unix && !linux

package redlock

import (
	"io"
	"os"
)

// openEntropy gives a function that asks the kernel each time. On macOS, crypto/rand
// expands a key in the process, which the copies of a snapshot may share. The file
// is closed when its client is collected.
func openEntropy() (func([]byte) error, error) {
	device, err := os.Open("/dev/urandom")
	return func(bytes []byte) error {
		_, err := io.ReadFull(device, bytes)
		return err
	}, err
}
