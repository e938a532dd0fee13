//go:build (!cgo || purego) && !unix

package redlock

import "crypto/rand"

// openEntropy gives a function that asks the system each time, as crypto/rand does here.
func openEntropy() (func([]byte) error, error) {
	return func(bytes []byte) error {
		_, err := rand.Read(bytes)
		return err
	}, nil
}
