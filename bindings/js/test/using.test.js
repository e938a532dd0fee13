// The forms that JavaScript gives a lock: a throw for `await using`, a signal, and getters.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BusyError } from 'libredlock';
import { LONG, eventually, setUp } from './support.js';

test('acquireOrThrow rejects where acquire gives null', async (t) => {
  const { locks } = await setUp(t);
  const lock = await locks.acquireOrThrow('a', { ttl: LONG });
  await assert.rejects(locks.acquireOrThrow('a', { ttl: LONG }), BusyError);
  await lock[Symbol.asyncDispose]();
  assert.equal((await locks.inspect('a')).kind, 'free');
});

test('a key that is not UTF-8 is a Buffer, even after two releases at once', async (t) => {
  const { locks } = await setUp(t);
  const lock = await locks.acquireOrThrow('b', { ttl: LONG, also: [Buffer.from([0xff])] });
  const keys = [{ key: 'b', fence: undefined }, { key: Buffer.from([0xff]), fence: undefined }];
  assert.deepEqual([lock.kind, lock.keys], ['exclusive', keys]);
  await Promise.all([lock.release(), lock.release()]);
  assert.deepEqual([lock.kind, lock.keys], ['exclusive', keys]);
  assert.equal((await locks.inspect('b')).kind, 'free');
});

/** Aborts ever later, a microtask or a turn of the event loop at a time, until the call wins five times running. */
async function abortAtEachStep(call) {
  for (let turns = 0, round = 0, wins = 0; wins < 5; round++) {
    const controller = new AbortController();
    const aborting = async () => {
      for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
      for (let tick = 0; tick < round % 4; tick++) await null;
      controller.abort();
    };
    const won = await call(`name-${round}`, controller.signal, aborting);
    wins = won ? wins + 1 : 0;
    if (!won && round % 4 === 3) turns += 1 + (turns >> 2);
  }
}

const unlessAborted = (promise) => promise.catch((error) => assert.equal(error.name, 'AbortError'));

test('a signal that aborts as a lock is won gives the lock, or leaves no at-least time', async (t) => {
  const { locks, admin } = await setUp(t);
  await abortAtEachStep(async (name, signal, abort) => {
    const [lock] = await Promise.all([unlessAborted(locks.acquire(name, { ttl: LONG, atLeast: 86_400_000, signal })), abort()]);
    await eventually(async () => (await admin.exists(name)) === (lock ? 1 : 0));
    return lock;
  });
});

test('a signal that aborts as an upgrade succeeds gives the upgrade, or leaves the share', async (t) => {
  const { locks } = await setUp(t);
  await abortAtEachStep(async (name, signal, abort) => {
    const lock = await locks.acquireOrThrow(name, { ttl: LONG, shared: true, fence: true });
    const { fence } = lock;
    const [upgraded = false] = await Promise.all([unlessAborted(lock.upgrade({ signal })), abort()]);
    assert.deepEqual([lock.kind, lock.fence > fence], [upgraded ? 'exclusive' : 'shared', upgraded]);
    await eventually(async () => (await locks.inspect(name)).kind === lock.kind);
    return upgraded;
  });
});
