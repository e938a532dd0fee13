//go:build !cgo || purego

package redlock

// A measure is something that the core has a limit for, by its number in src/wasm/size.rs.
type measure int32

const (
	nameSize measure = iota
	tokenSize
	ownerSize
	labelSize
	nameCount
)

// fits comes before anything is pushed, since the core's memory never shrinks.
func (m *machine) fits(what measure, count int) error {
	return m.failure(m.core.Xcheck_size(int32(what), float64(count)))
}

// allFit is fits for a name and its options.
func (m *machine) allFit(name string, chosen *choices) error {
	err := m.fits(nameSize, len(name))
	check := func(what measure, count int) {
		if err == nil {
			err = m.fits(what, count)
		}
	}
	if len(chosen.also) > 0 {
		check(nameCount, 1+len(chosen.also))
	}
	for _, other := range chosen.also {
		check(nameSize, len(other))
	}
	for what, text := range [...]*string{tokenSize: chosen.token, ownerSize: chosen.owner, labelSize: chosen.label} {
		if text != nil {
			check(measure(what), len(*text))
		}
	}
	return err
}
