//go:build !cgo

package redlock

// The compiler quotes this line, where it would otherwise name no cure.
const _ int = "package redlock needs cgo: install a C compiler and build with CGO_ENABLED=1"
