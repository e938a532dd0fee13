// What an operator asks of locks.

import assert from 'node:assert/strict';
import { hostname } from 'node:os';
import { test } from 'node:test';
import { InvalidError, LostError } from 'libredlock';
import { LONG, eventually, names, queued, setUp } from './support.js';

test('inspect says what is at a name, who holds it and how many wait', async (t) => {
  const { locks, admin } = await setUp(t);
  const free = await locks.inspect('a');
  assert.deepEqual([free.name, free.kind, free.ttl, free.limit, free.waiters, free.holders], ['a', 'free', null, null, 0, []]);

  const lock = await locks.acquire('a', { ttl: LONG });
  const waiter = locks.acquire('a', { ttl: LONG, wait: LONG });
  await queued(admin, 'a', 1);
  const { kind, ttl, waiters, holders } = await locks.inspect('a');
  assert.deepEqual([kind, waiters, holders.map(({ host, pid }) => [host, pid])], ['exclusive', 1, [[hostname(), process.pid]]]);
  for (const left of [ttl, holders[0].ttl]) assert.ok(left > LONG / 2 && left <= LONG);
  await Promise.all([lock.release(), waiter]);

  await Promise.all([1, 2].map(() => locks.acquire('b', { ttl: LONG, limit: 3 })));
  const shared = await locks.inspect('b');
  assert.deepEqual([shared.kind, shared.limit, shared.holders.length], ['shared', 3, 2]);
  await admin.set('c', 'a secret');
  assert.deepEqual(await locks.inspect('c'), { ...free, name: 'c', kind: 'foreign' });
});

test('list gives the locks under a prefix, over many pages, and may be left early', async (t) => {
  const { locks, admin } = await setUp(t);
  const jobs = Array.from({ length: 700 }, (_, n) => `job*${n}`).sort();
  const binary = Buffer.from([0xff, 0]);
  await Promise.all([...jobs, 'jobless', binary].map((name) => locks.acquire(name, { ttl: 10 * LONG })));
  await admin.set('job*cache', 'a value', { PX: 10 * LONG });
  assert.deepEqual(await names(locks.list('job*')), jobs);
  assert.deepEqual(await names(locks.list('job*c', { foreign: true })), ['job*cache']);
  assert.deepEqual(await names(locks.list(binary)), [binary]);
  assert.equal((await names(locks.list())).length, 702);

  const list = locks.list();
  assert.equal((await list.next()).value.kind, 'exclusive');
  await list.return();
  await locks.close();
  await assert.rejects(names(locks.list()), /closed/);
});

test('labels say who holds and who waits, and one holder can be freed alone', async (t) => {
  const { locks, admin } = await setUp(t);
  const me = { host: hostname(), pid: process.pid };
  const lock = await locks.acquire('a', { ttl: LONG, label: 'nightly import' });
  const waiter = locks.acquire('a', { ttl: LONG, wait: LONG, shared: true, label: Buffer.from([0xff]) });
  await queued(admin, 'a', 1);
  const { holders, queue } = await locks.inspect('a');
  assert.ok(holders[0].label === 'nightly import' && holders[0].held >= 0 && holders[0].held < LONG);
  assert.deepEqual(queue, [{ ...me, label: Buffer.from([0xff]), mode: 'shared', waited: queue[0].waited }]);

  assert.equal(await locks.forceRelease('a', { holder: { ...me, pid: me.pid + 1 } }), false);
  for (const holder of [null, {}, { ...me, pid: -1 }, { pid: 1 }]) {
    await assert.rejects(locks.forceRelease('a', { holder }), InvalidError);
  }
  await lock.check();
  assert.equal(await locks.forceRelease('a', { holder: holders[0] }), true);
  assert.ok((await waiter).valid);
});

test('an observer hears of each step in order, even if it throws, until it is stopped', async (t) => {
  const { locks, admin } = await setUp(t);
  const warn = t.mock.method(process, 'emitWarning', () => {});
  const events = [];
  const stop = locks.observe((event) => {
    events.push(event);
    if (event.kind === 'busy') throw new Error('at once');
    return event.kind === 'lost' && Promise.reject(new Error('later'));
  });
  const lock = await locks.acquire('a', { ttl: LONG, label: 'first' });
  await locks.acquire('a', { ttl: LONG, wait: 20 });
  await lock.release();
  const doomed = await locks.acquire('b', { ttl: LONG });
  await admin.del('b');
  await assert.rejects(doomed.check(), LostError);
  await eventually(() => warn.mock.callCount() === 2);
  const seen = events.map(({ kind, name, label }) => `${kind} ${name} ${label}`.trim());
  assert.deepEqual(seen, ['acquired a first', 'busy a', 'released a first', 'acquired b', 'lost b']);
  assert.ok(events[1].duration >= 19 && /no longer has its token/.test(events[4].reason));
  assert.ok(!JSON.stringify(events).includes(lock.token));

  stop();
  const later = [];
  locks.observe((event) => later.push(event));
  await locks.acquire('c', { ttl: LONG });
  await eventually(() => later.length === 1);
  assert.equal(events.length, 5);
});
