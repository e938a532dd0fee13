package fences

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"time"

	redlock "github.com/libredlock/libredlock/bindings/go"
)

// furthestAhead bounds a passed fence. One beyond it is a mistake, and would refuse every later holder.
const furthestAhead = 24 * time.Hour

// A row is one of a lock's keys, as the table stores it.
type row struct {
	key, digest string
	fence       int64
}

// rowsOf keeps the order of the keys, which every holder shares, so that none can deadlock.
func rowsOf(lock *redlock.Lock, passed *int64) ([]row, error) {
	unfit := func(problem string) ([]row, error) {
		return nil, fail(redlock.ErrInvalid, "lock %.120q %s", lock.Name(), problem)
	}
	keys, kind := lock.Keys(), lock.Kind()
	// After those two, which mean nothing if a defect has stopped the client.
	if err := lock.Valid(); err != nil {
		return nil, err
	}
	if kind != redlock.KindExclusive {
		return unfit("is shared, and its holders would refuse each other; upgrade it first")
	}
	if passed != nil && *passed <= 0 {
		return unfit(fmt.Sprintf("cannot have the fence %d; pass what Fence gave to the one that acquired", *passed))
	}
	if passed != nil && *passed > time.Now().Add(furthestAhead).UnixMicro() {
		return unfit(fmt.Sprintf("cannot have the fence %d, which is over a day ahead of this host's clock; "+
			"pass what Fence gave to the one that acquired, or set the clocks right", *passed))
	}
	rows := make([]row, len(keys))
	for i, key := range keys {
		fence := key.Fence
		switch {
		case fence == 0 && passed == nil:
			return unfit("has no fence; acquire it with redlock.Fence, or if it is adopted, use fences.Passed")
		case fence != 0 && passed != nil:
			return unfit("has a fence of its own; use fences.Passed only for an adopted lock")
		case passed != nil:
			fence = *passed
		}
		rows[i] = row{key.Key, fmt.Sprintf("%x", sha256.Sum256([]byte(key.Key))), fence}
	}
	return rows, nil
}

// raise succeeds only if every row then has our fence.
func raise(ctx context.Context, tx *sql.Tx, s *statements, rows []row) error {
	result, err := tx.ExecContext(ctx, s.raise(rows))
	if lacksTable(err) {
		return fail(redlock.ErrInvalid, "this database has no table redlock_fences; call Table.Create once, as in a migration")
	}
	if err != nil {
		return fmt.Errorf("redlock: raising the fence in %s: %w", s.name, err)
	}
	if changed, err := result.RowsAffected(); s.countsRaisedRows && err == nil && changed == int64(len(rows)) {
		return nil
	}
	stored, err := read(ctx, tx, s.read(rows))
	if err != nil {
		return fmt.Errorf("redlock: reading the fence in %s: %w", s.name, err)
	}
	for _, r := range rows {
		switch fence := stored[r.digest]; {
		case fence > r.fence:
			return r.refusal(fence)
		case fence < r.fence:
			return fail(redlock.ErrInvalid, "redlock_fences did not keep the fence %d; give it the columns that Table.Create makes", r.fence)
		}
	}
	return nil
}

func read(ctx context.Context, tx *sql.Tx, query string) (map[string]int64, error) {
	found, err := tx.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer found.Close()
	fences := map[string]int64{}
	for found.Next() {
		var r row
		if err := found.Scan(&r.digest, &r.fence); err != nil {
			return nil, err
		}
		fences[r.digest] = r.fence
	}
	return fences, found.Err()
}

func (r row) refusal(stored int64) error {
	return fail(redlock.ErrLost, "lock %.120q is lost: its fence is %s, and a later holder has committed with %s. "+
		"Acquire it again. If new holders are refused too, Redis's clock has gone back: set it right, and wait for the "+
		"second time, or stop the holders and delete the row of redlock_fences whose digest is %s",
		r.key, dated(r.fence), dated(stored), r.digest)
}

func dated(fence int64) string {
	return fmt.Sprintf("%d (%s UTC)", fence, time.UnixMicro(fence).UTC().Format(time.DateTime))
}
