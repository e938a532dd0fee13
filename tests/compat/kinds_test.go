package compat

import (
	"testing"
	"time"
)

// These are the kinds of hold that release 1.0.0 cannot take. Both old releases must respect them.

func TestOldHostsWaitOutAHoldThatLastsAtLeastSoLong(t *testing.T) {
	t.Parallel()
	eachOld(t, func(t *testing.T, older release) {
		for _, words := range []string{"", "token=1", "shared", "limit=2 permits=2"} {
			t.Run(words, func(t *testing.T) {
				url := oneServer(t)
				holder, old := today.host(t, url), older.host(t, url)
				holder.does("acquire long at_least=50000", words)
				holder.does("release")
				old.gets("busy", "acquire long")

				asked := time.Now()
				holder.does("acquire short at_least=500", words)
				old.tell("acquire short wait=-1")
				holder.does("release")
				if old.hears("ok"); time.Since(asked) < 500*time.Millisecond {
					t.Error("the old host had it after", time.Since(asked))
				}
			})
		}
	})
}

func TestAnUpgradeWaitsForOldReadersAndThenExcludesThem(t *testing.T) {
	t.Parallel()
	eachOld(t, func(t *testing.T, older release) {
		url := oneServer(t)
		upgrader, reader, late := today.host(t, url), older.host(t, url), older.host(t, url)
		upgrader.does("acquire a shared")
		reader.does("acquire a shared")
		upgrader.gets("busy", "upgrade")
		upgrader.tell("upgrade a wait=-1")
		reader.awaitWaiters("a", 1)
		late.gets("busy", "acquire a shared")
		reader.does("release")
		upgrader.hears("ok")
		late.sees("a", "exclusive 0", upgrader)
		late.gets("busy", "acquire a shared")
		late.gets("busy", "acquire a")

		reader.tell("acquire a shared wait=-1")
		late.awaitWaiters("a", 1)
		upgrader.does("downgrade")
		reader.hears("ok")
		late.sees("a", "shared 0", upgrader, reader)
		reader.does("release")
		late.gets("busy", "acquire a")
		upgrader.does("release")
		late.does("acquire a")
	})
}

func TestAnUpgradeGoesBeforeAnOldWriterThatWaitsForIt(t *testing.T) {
	t.Parallel()
	eachOld(t, func(t *testing.T, older release) {
		url := oneServer(t)
		upgrader, reader, writer := today.host(t, url), older.host(t, url), older.host(t, url)
		upgrader.does("acquire a shared")
		reader.does("acquire a shared")
		writer.tell("acquire a wait=-1")
		reader.awaitWaiters("a", 1)
		upgrader.tell("upgrade a wait=-1")
		reader.awaitWaiters("a", 2)
		reader.does("release")
		upgrader.hears("ok")
		reader.sees("a", "exclusive 0", upgrader)
		upgrader.does("release")
		writer.hears("ok")
	})
}

func TestOldHostsCountEveryPermitOfAHold(t *testing.T) {
	t.Parallel()
	eachOld(t, func(t *testing.T, older release) {
		url := oneServer(t)
		heavy, old := today.host(t, url), older.callers(t, url, 3)
		heavy.does("acquire a limit=3 permits=2")
		old[0].does("acquire a limit=3")
		old[1].gets("busy", "acquire a limit=3")
		heavy.does("release")
		old[1].does("acquire a limit=3")
		old[2].does("acquire a limit=3")

		// An old release lets the first waiter in, without knowing that it needs two.
		heavy.tell("acquire a limit=3 permits=2 wait=1500")
		old[0].awaitWaiters("a", 1)
		old[2].does("release")
		heavy.hears("busy")
		heavy.tell("acquire a limit=3 permits=2 wait=-1")
		old[0].awaitWaiters("a", 1)
		old[1].does("release")
		heavy.hears("ok")
		old[1].gets("busy", "acquire a limit=3")
	})
}

func TestADifferingLimitNeverPassesAnOldHoldersOrItsOwn(t *testing.T) {
	t.Parallel()
	eachOld(t, func(t *testing.T, older release) {
		url := oneServer(t)
		flexible, old := today.callers(t, url, 2), older.callers(t, url, 3)
		old[0].does("acquire a limit=3")
		old[1].does("acquire a limit=3")
		flexible[0].gets("busy", "acquire a limit=2 flexible")
		flexible[0].does("acquire a limit=5 flexible")
		flexible[1].gets("busy", "acquire a limit=5 flexible")
		old[2].gets("busy", "acquire a limit=3")
		flexible[0].does("release")
		old[1].does("release")

		flexible[0].does("acquire a limit=2 flexible")
		old[2].gets("invalid", "acquire a limit=3")
		old[2].gets("busy", "acquire a limit=2")
		old[0].does("extend a ttl=90000")
		old[2].gets("invalid", "acquire a limit=3")
		old[0].does("release")
		old[2].does("acquire a limit=2")
	})
}

func TestALabelThatAnOldHostLeavesBehindIsNotTheNextHolders(t *testing.T) {
	t.Parallel()
	eachOld(t, func(t *testing.T, older release) {
		url := oneServer(t)
		holder, old := today.host(t, url), older.host(t, url)
		holder.does("acquire a label=report")
		if label := holder.does("label a"); len(label) != 1 || label[0] != "report" {
			t.Fatal("the label is", label)
		}
		old.does("force a")
		old.does("acquire a")
		if label := holder.does("label a"); len(label) != 0 {
			t.Error("the old host's hold is labelled", label)
		}
	})
}
