package compat

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// A sample is one hold on "a": the words of its acquire, and what inspection says of it.
type sample struct{ words, seen string }

// eachHold gives a test each kind of hold, taken by each side, and a host of the other side.
func eachHold(t *testing.T, test func(t *testing.T, s sample, token string, holder, other *caller)) {
	t.Parallel()
	samples := []sample{
		{"", "exclusive 0"}, {"fence", "exclusive 0"}, {"token=1", "exclusive 0"}, {"owner=me", "exclusive 0"},
		{"shared", "shared 0"}, {"limit=2", "shared 2"},
	}
	bothWays(t, func(t *testing.T, first, second release) {
		url, samples := oneServer(t), samples
		if first != v100 {
			samples = slices.Concat(samples, []sample{
				{"label=job", "exclusive 0"}, {"token=1 label=job", "exclusive 0"}, {"shared label=job", "shared 0"},
				{"limit=2 flexible", "shared 2"},
			})
		}
		for i, s := range samples {
			t.Run(s.words, func(t *testing.T) {
				url := fmt.Sprintf("%s&prefix=%d:", url, i)
				holder := first.host(t, url)
				test(t, s, holder.does("acquire a", s.words)[1], holder, second.host(t, url))
			})
		}
	})
}

func TestEachSideInspectsAndListsTheOthersHolds(t *testing.T) {
	eachHold(t, func(t *testing.T, s sample, _ string, holder, other *caller) {
		other.gets("busy", "acquire a")
		other.sees("a", s.seen, holder)
		if names := other.does("list "); !slices.Equal(names, []string{"a"}) {
			t.Error("the list has", names)
		}
		holder.does("release")
		other.sees("a", "free 0")
	})
}

func TestEachSideAdoptsTheOthersHolds(t *testing.T) {
	eachHold(t, func(t *testing.T, _ sample, token string, holder, other *caller) {
		holder.does("detach")
		other.gets("lost", "adopt a secret=wrong")
		other.does("adopt a secret=" + token)
		other.does("extend a ttl=90000")
		other.does("check")
		holder.gets("busy", "acquire a")
		other.does("release")
		holder.sees("a", "free 0")
		holder.does("acquire a")
	})
}

func TestEachSideFreesTheOthersHoldsByForce(t *testing.T) {
	eachHold(t, func(t *testing.T, _ sample, _ string, holder, other *caller) {
		other.does("force a")
		other.does("acquire a token=1")
		holder.gets("lost", "check")
		holder.gets("lost", "release")
		other.does("check")
		holder.sees("a", "exclusive 0", other)
	})
}

func TestAHoldOutlastsTheOtherSidesShorterShare(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, first, second release) {
		url := oneServer(t)
		long, short := first.host(t, url), second.host(t, url)
		long.does("acquire a limit=2")
		short.does("acquire a limit=2 ttl=200")
		short.does("detach")
		time.Sleep(300 * time.Millisecond)
		short.sees("a", "shared 2", long)
		short.does("acquire a limit=2")
		long.sees("a", "shared 2", long, short)
		long.gets("busy", "acquire a limit=2")
		long.gets("invalid", "acquire a limit=3")
		long.does("release")
	})
}
