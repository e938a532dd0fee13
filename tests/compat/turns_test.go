package compat

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// A kind is a way to hold names.
type kind struct {
	names, words string
	// It takes so many permits, of at most limit among all holders. An exclusive hold is 1 of 1.
	permits, limit int
}

var (
	plain     = kind{"a", "", 1, 1}
	fenced    = kind{"a", "fence", 1, 1}
	renewed   = kind{"a", "fence renew ttl=9000", 1, 1}
	ownToken  = kind{"a", "fence token=1", 1, 1}
	owned     = kind{"a", "fence owner=me", 1, 1}
	reader    = kind{"a", "fence shared", 1, 1 << 20}
	semaphore = kind{"a", "fence limit=3", 1, 3}
	both      = kind{"a b", "fence", 1, 1}
	bothAgain = kind{"b a", "fence", 1, 1}
	other     = kind{"b", "fence", 1, 1}

	labelled = kind{"a", "fence label=job", 1, 1}
	lasting  = kind{"a", "fence at_least=10", 1, 1}
	heavy    = kind{"a", "fence limit=3 permits=2", 2, 3}
	flexible = kind{"a", "fence limit=3 flexible", 1, 3}
	// It upgrades once it holds, unless another is doing so, and then downgrades.
	upgrader = kind{"a", "fence shared label=upgrader", 1, 1 << 20}
)

func (k kind) acquire() string {
	return "acquire " + strings.ReplaceAll(k.names, " ", " also=") + " " + k.words
}

// A ledger knows who holds each name, from an acquire's answer until the order to release.
type ledger struct {
	sync.Mutex
	holders map[string]map[*caller]kind
	fences  map[string]int64
}

func newLedger() *ledger {
	return &ledger{holders: map[string]map[*caller]kind{"a": {}, "b": {}}, fences: map[string]int64{}}
}

// floor is the highest fence that has been returned for one of the names.
func (l *ledger) floor(k kind) (floor int64) {
	l.Lock()
	defer l.Unlock()
	for name := range strings.FieldsSeq(k.names) {
		floor = max(floor, l.fences[name])
	}
	return floor
}

func (l *ledger) enter(c *caller, k kind, fence, floor int64) error {
	l.Lock()
	defer l.Unlock()
	for name := range strings.FieldsSeq(k.names) {
		l.holders[name][c] = k
		permits, limit := 0, k.limit
		for _, held := range l.holders[name] {
			permits, limit = permits+held.permits, min(limit, held.limit)
		}
		if permits > limit {
			return fmt.Errorf("too many hold %s: %v", name, l.holders[name])
		}
		// An exclusive hold also comes after every fence that was returned while it waited.
		if k.limit == 1 {
			floor = max(floor, l.fences[name])
		}
		l.fences[name] = max(l.fences[name], fence)
	}
	if strings.Contains(k.words, "fence") && fence <= floor {
		return fmt.Errorf("%s got fence %d after %d", c, fence, floor)
	}
	return nil
}

func (l *ledger) leave(c *caller) {
	l.Lock()
	defer l.Unlock()
	for _, holders := range l.holders {
		delete(holders, c)
	}
}

// turn waits for a hold, works under it, and releases it.
func (l *ledger) turn(c *caller, k kind, work func()) error {
	floor := l.floor(k)
	c.tell(k.acquire(), "wait=-1")
	result, err := c.answer("ok")
	if err != nil {
		return err
	}
	fence, _ := strconv.ParseInt(result[0], 10, 64)
	if err := l.enter(c, k, fence, floor); err != nil {
		return err
	}
	if work(); k == upgrader {
		if err := l.upgrade(c, work); err != nil {
			return err
		}
	}
	l.leave(c)
	c.tell("release")
	_, err = c.answer("ok")
	return err
}

func (l *ledger) upgrade(c *caller, work func()) error {
	c.tell("upgrade a wait=-1")
	if _, err := c.answer("ok"); errors.Is(err, errBusy) {
		return nil
	} else if err != nil {
		return err
	}
	if err := l.enter(c, plain, 0, 0); err != nil {
		return err
	}
	work()
	if err := l.enter(c, kind{"a", "", 1, upgrader.limit}, 0, 0); err != nil {
		return err
	}
	c.tell("downgrade")
	_, err := c.answer("ok")
	work()
	return err
}

func TestTheLedgerCatchesAnOverlapAndAFenceThatDoesNotRise(t *testing.T) {
	a, b := &caller{}, &caller{}
	for _, pair := range []struct {
		first, second kind
		fence         int64
		fails         bool
	}{{reader, reader, 6, false}, {reader, reader, 5, true}, {reader, fenced, 6, true}, {both, other, 6, true}} {
		l := newLedger()
		must(t, l.enter(a, pair.first, 5, 0))
		if err := l.enter(b, pair.second, pair.fence, l.floor(pair.second)); (err != nil) != pair.fails {
			t.Error(pair, err)
		}
	}
}

// contend has a host of each old release and two of today's, with two callers each, go through
// their kinds. None stops until all have had their turns, so a caller that is starved fails the test.
func contend(t *testing.T, url string, kinds map[release][]kind) {
	const turns = 20
	var running, short sync.WaitGroup
	l, enough := newLedger(), make(chan struct{})
	var callers []*caller
	for _, r := range []release{v100, today, v110, today} {
		callers = append(callers, r.callers(t, url, 2)...)
	}
	short.Add(len(callers))
	for i, c := range callers {
		running.Go(func() {
			served := sync.OnceFunc(short.Done)
			defer served()
			for turn := 0; !t.Failed(); turn++ {
				k := kinds[c.release][(i+turn)%len(kinds[c.release])]
				k.words = strings.Replace(k.words, "owner=me", fmt.Sprint("owner=", i), 1)
				if err := l.turn(c, k, func() { time.Sleep(time.Duration(turn%4) * time.Millisecond) }); err != nil {
					t.Error(err)
				}
				if turn == turns {
					served()
				}
				select {
				case <-enough:
					return
				default:
				}
			}
		})
	}
	short.Wait()
	close(enough)
	running.Wait()
	for _, c := range callers {
		eventually(t, "a is free", func() bool { return t.Failed() || slices.Equal(c.does("inspect a"), []string{"free", "0", "0"}) })
	}
}

func TestOldAndNewTakeTurnsWithNoOverlapAndRisingFences(t *testing.T) {
	t.Parallel()
	exclusive := []kind{plain, fenced, renewed, ownToken, owned}
	// Readers and a semaphore on one name are invalid, and a quorum has no semaphores.
	every := append([]kind{reader, reader, both, other, bothAgain}, exclusive...)
	for name, test := range map[string]struct {
		deploy     func(*testing.T) string
		both, adds []kind
	}{
		"plain":      {oneServer, []kind{plain}, nil},
		"exclusive":  {oneServer, exclusive, []kind{labelled, lasting}},
		"readers":    {oneServer, []kind{reader, reader, reader, fenced}, []kind{upgrader, upgrader}},
		"semaphore":  {oneServer, []kind{semaphore, semaphore, semaphore, semaphore, fenced}, []kind{heavy, flexible, heavy}},
		"names":      {oneServer, []kind{both, other, bothAgain, fenced}, nil},
		"in Cluster": {cluster, every, []kind{labelled, lasting, upgrader}},
		"on quorum":  {quorum, every, []kind{labelled, lasting, upgrader}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := slices.Concat(test.both, test.adds)
			contend(t, test.deploy(t), map[release][]kind{v100: test.both, v110: all, today: all})
		})
	}
}
