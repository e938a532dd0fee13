package main

import (
	"slices"
	"testing"
	"time"
)

const milli = time.Millisecond

func TestOverlappingHoldsFailTheRound(t *testing.T) {
	if _, err := analyse([]turn{{1, 0, 4, 9}, {0, 0, 1, 5}}, 2, 0, 10); err == nil {
		t.Error("the overlap went unnoticed")
	}
}

func TestAStarvedWorkerShowsInWaitsAndFairnessButNotInTheRate(t *testing.T) {
	r, err := analyse([]turn{
		{0, 0, 0, 2 * milli},
		{0, 3 * milli, 4 * milli, 5 * milli},
		{1, 0, 6 * milli, 12 * milli},
		{2, 0, 50 * milli, 52 * milli},
	}, 3, 0, 10*milli)
	if err != nil || r.rate != 300 || r.heldPercent != 70 || r.fairness != 0.6 ||
		!slices.Equal(r.waits, sample{0, 1, 6, 50}) || !slices.Equal(r.handOffs, sample{1}) {
		t.Errorf("%v, %#v", err, r)
	}
}
