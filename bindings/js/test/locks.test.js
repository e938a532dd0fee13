import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { test } from 'node:test';
import { BusyError, InvalidError, LostError, Redlock } from 'libredlock';
import { LONG, PATIENCE, aborted, blockEventLoop, eventually, open, queued, setUp, subscribers } from './support.js';

test('a lock is its token at the name, and excludes others until it is released', async (t) => {
  const { locks, admin } = await setUp(t);
  const lock = await locks.acquire('order:42', { ttl: LONG });
  assert.equal(await admin.get('order:42'), lock.token);
  assert.match(lock.token, new RegExp(`^redlock:[0-9a-f]{32}:${process.pid}@`));
  assert.deepEqual([lock.name, lock.fence, lock.valid], ['order:42', undefined, true]);
  assert.ok(lock.remaining > LONG / 2 && lock.remaining < LONG * 0.99);
  assert.equal(await locks.acquire('order:42', { ttl: LONG }), null);
  await lock.check();

  await Promise.all([lock.release(), lock.release()]);
  await lock.release();
  assert.deepEqual([await admin.dbSize(), lock.valid, lock.remaining, lock.signal.aborted], [0, false, 0, false]);
  await assert.rejects(lock.extend(LONG), LostError);
  await assert.rejects(lock.check(), LostError);
  assert.deepEqual(locks.counters(), { acquired: 1, busy: 1, lost: 0, renewed: 0, errors: 0, waited: 0 });
});

test('no token is given twice', async (t) => {
  const { locks } = await setUp(t);
  const all = await Promise.all(Array.from({ length: 1000 }, (_, n) => locks.acquire(`n${n}`, { ttl: LONG })));
  assert.equal(new Set(all.map((lock) => lock.token)).size, 1000);
});

test('the signal tells of a loss, however it was found and whenever it is read', async (t) => {
  const { locks, admin } = await setUp(t);
  for (const method of ['check', 'extend', 'release']) {
    for (const readFirst of [true, false]) {
      const lock = await locks.acquire('a', { ttl: LONG });
      if (readFirst) assert.equal(lock.signal.aborted, false);
      await admin.del('a');
      await assert.rejects(lock[method](LONG), LostError);
      assert.ok(lock.signal.reason instanceof LostError, `${method}, ${readFirst}`);
    }
  }
});

test('renewal outlasts the ttl, and reports a deleted key to a listener that may call back', async (t) => {
  const { locks, admin } = await setUp(t);
  const lock = await locks.acquire('a', { ttl: 1500, renew: true });
  let release;
  lock.signal.addEventListener('abort', () => (release = assert.rejects(lock.release(), LostError)));
  await eventually(() => locks.counters().renewed >= 4);
  await lock.check();
  await admin.del('a');
  assert.match((await aborted(lock.signal)).message, /no longer has its token/);
  await release;
});

test('a lock is invalid as soon as a blocked event loop has outlasted it', async (t) => {
  const { locks } = await setUp(t);
  const lock = await locks.acquire('a', { ttl: 600, renew: true });
  blockEventLoop(600);
  assert.deepEqual([lock.valid, lock.signal.aborted], [false, true]);
});

test('synchronized releases whatever the work does, and says if the lock did not last', async (t) => {
  const { locks, admin } = await setUp(t);
  const under = (work) => locks.synchronized('a', { ttl: LONG }, work);
  assert.equal(await under(async (lock) => lock.name), 'a');
  await assert.rejects(under(() => under(assert.fail)), BusyError);
  assert.equal(await admin.exists('a'), 0);
  await assert.rejects(under(() => admin.del('a')), LostError);
  await assert.rejects(under(() => admin.del('a').then(() => Promise.reject(new RangeError()))), RangeError);
  await under((lock) => lock.detach());
  assert.equal(await admin.exists('a'), 1);
});

test('a signal cancels any number of waits with its reason, and leaves nothing', async (t) => {
  const { locks, admin } = await setUp(t);
  const warnings = [];
  process.on('warning', (warning) => warnings.push(warning));
  const controller = new AbortController();
  const options = { ttl: LONG, wait: Infinity, signal: controller.signal };
  const holder = await locks.acquire('a', options);
  const waits = Array.from({ length: 50 }, () => assert.rejects(locks.acquire('a', options), RangeError));
  await queued(admin, 'a', 50);
  controller.abort(new RangeError());
  await Promise.all(waits);
  await queued(admin, 'a', 0);
  await assert.rejects(locks.acquire('b', options), RangeError);
  await holder.release();
  assert.deepEqual([await admin.exists(['a', 'b']), warnings], [0, []]);
});

test('a wait is cancelled by a loss that comes to light as it starts', async (t) => {
  const { locks } = await setUp(t);
  await locks.acquire('busy', { ttl: 10 * LONG });
  for (const [name, expected] of [['a', LostError], ['b', /closed/]]) {
    const lock = await locks.acquire(name, { ttl: LONG });
    const options = expected === LostError ? { signal: lock.signal } : {};
    if (!options.signal) lock.signal.addEventListener('abort', () => locks.close());
    lock.extend(50).catch(() => {});
    blockEventLoop(60);
    await assert.rejects(locks.acquire('busy', { ttl: LONG, wait: PATIENCE, ...options }), expected);
  }
});

test('no listener is left on a signal, where it would keep that of AbortSignal.any in memory', async (t) => {
  const { locks } = await setUp(t);
  const controller = new AbortController();
  const options = { ttl: LONG, wait: Infinity, signal: controller.signal };
  await Promise.all([locks.acquire('a', options), locks.acquire('b', options)]);
  assert.deepEqual(getEventListeners(controller.signal, 'abort'), []);
  const wait = locks.acquire('a', options);
  controller.abort(new RangeError());
  await assert.rejects(wait, RangeError);
});

test('a cancellation that races the grant leaves nothing held', async (t) => {
  const { locks, admin } = await setUp(t);
  for (let round = 0; round < 60; round++) {
    const controller = new AbortController();
    const acquire = locks.acquire(`n${round}`, { ttl: LONG, signal: controller.signal });
    for (let turn = 0; turn < round % 6; turn++) await new Promise(setImmediate);
    controller.abort();
    await acquire.then((lock) => lock.release(), (error) => assert.equal(error.name, 'AbortError'));
  }
  await eventually(async () => (await admin.dbSize()) === 0);
});

test('a subscription that was cut is replaced, and a release publishes to it', async (t) => {
  const { locks, admin, url } = await setUp(t);
  const holder = await locks.acquire('a', { ttl: LONG });
  const waiter = (await open(t, url)).acquire('a', { ttl: LONG, wait: LONG });
  await subscribers(admin, 1);
  await admin.sendCommand(['CLIENT', 'KILL', 'TYPE', 'pubsub']);
  await subscribers(admin, 1);
  await holder.release();
  assert.ok((await waiter).valid);
  assert.match(await admin.info('commandstats'), /cmdstat_publish/);
});

test('close cancels waits and ends the subscription, while held locks go on', async (t) => {
  const { locks, admin } = await setUp(t);
  const holder = await locks.acquire('a', { ttl: LONG });
  const wait = assert.rejects(locks.acquire('a', { ttl: LONG, wait: LONG }), /closed/);
  await subscribers(admin, 1);
  await Promise.all([locks.close(), wait, subscribers(admin, 0), queued(admin, 'a', 0)]);
  await assert.rejects(locks.acquire('b', { ttl: LONG }), InvalidError);
  await holder.release();
});

test('restartGuard keeps a new server from granting', async (t) => {
  const { locks } = await setUp(t, { restartGuard: LONG, timeout: 1000 });
  await assert.rejects(locks.acquire('a', { ttl: LONG + 1 }), InvalidError);
  await assert.rejects(locks.acquire('a', { ttl: LONG }), /restarted recently/);
});

test('bad arguments reject with their cause, and leave the module usable', async (t) => {
  const { locks, admin, url } = await setUp(t);
  const lock = await locks.acquire('held', { ttl: LONG });
  const acquire = (options) => locks.acquire('a', { ttl: LONG, ...options });
  const cases = [
    [/options of acquire must be an object/, () => locks.acquire('a', 1000)],
    [/options of acquire must be an object/, () => locks.acquire('a')],
    [/name is empty/, () => locks.acquire('', { ttl: LONG })],
    [/name must be a string or a Uint8Array, not 42/, () => locks.acquire(42, { ttl: LONG })],
    [/surrogate/, () => locks.acquire('\ud800', { ttl: LONG })],
    [/limit is 65536/, () => locks.acquire('x'.repeat(2 << 20), { ttl: LONG })],
    ...[undefined, null, NaN, -1, '1000', 10n].map((ttl) => [/ttl must be a number of milli/, () => acquire({ ttl })]),
    ...[0, 9.9, 1e300, Infinity].map((ttl) => [/10 ms to 366 days/, () => acquire({ ttl })]),
    [/Infinity has no limit/, () => acquire({ wait: -1 })],
    [/no option "timeout"/, () => acquire({ timeout: 1 })],
    [/renew must be true or false/, () => acquire({ renew: 'false' })],
    [/shorter than the ttl/, () => acquire({ maxHold: 0 })],
    ...[0, -1, 2 ** 32 + 1].map((limit) => [/limit must be 1 to/, () => acquire({ limit })]),
    ...[1.5, NaN].map((limit) => [/whole number/, () => acquire({ limit })]),
    [/token is empty/, () => acquire({ token: '', owner: 'o' })],
    [/owner is empty/, () => acquire({ token: 't', owner: '' })],
    [/array of names/, () => acquire({ also: 'b' })],
    [/each name in also/, () => acquire({ also: ['b', null] })],
    [/limit is 1000/, () => acquire({ also: Array(1000).fill('b') })],
    [/an AbortSignal/, () => acquire({ signal: new AbortController() })],
    [/a function/, () => locks.synchronized('a', { ttl: LONG })],
    [/no option "ttl"/, () => locks.adopt('a', 't', { ttl: LONG })],
    [/ttl must be/, () => lock.extend()],
    [/10 ms to 366 days/, () => lock.extend(0)],
    [/URL is undefined; open takes a URL/, () => Redlock.open(process.env.NO_SUCH_VARIABLE)],
    [/cannot be used; .*node-redis 5 or 6/, () => Redlock.open({ url })],
    [/empty/, () => Redlock.open('')],
    [/unknown option "ttl"/, () => Redlock.open(`${url}?ttl=1s`)],
    [/redis\+quorum:/, () => Redlock.open([url, url, url])],
    [/\?prefix=/, () => Redlock.open(url, { prefix: 'app:' })],
    [/name is empty/, () => locks.inspect('')],
    [/prefix must be a string/, () => locks.list({ foreign: true }).next()],
    [/no option "force"/, () => locks.forceRelease('a', { force: true })],
    [/await it first/, () => Redlock.open(Promise.resolve(admin))],
    [/3 to 32 servers, not 0/, () => Redlock.open([])],
    [/3 to 32 servers, not 2/, () => Redlock.open([admin, admin.duplicate()])],
    [/one client twice/, () => Redlock.open([admin, admin, admin])],
    [/timeout is 0ns/, () => Redlock.open(admin, { timeout: 0 })],
    [/restartGuard is 1ms/, () => Redlock.open(admin, { restartGuard: 1 })],
    [/no option "replicas"/, () => Redlock.open(admin, { replicas: 1 })],
  ];
  for (const [message, call] of cases) await assert.rejects(call, { name: 'InvalidError', message }, String(call));
  await lock.release();
  await (await acquire({})).release();
  assert.equal(await admin.dbSize(), 0);
});

test('permits, a flexible limit and at-least reach the core', async (t) => {
  const { locks, admin } = await setUp(t);
  await locks.acquire('a', { ttl: LONG, limit: 4, permits: 3 });
  assert.equal(await locks.acquire('a', { ttl: LONG, limit: 4, permits: 2 }), null);
  await assert.rejects(locks.acquire('a', { ttl: LONG, limit: 5 }), /flexible/);
  assert.ok(await locks.acquire('a', { ttl: LONG, limit: 5, flexibleLimit: true }));
  assert.equal((await locks.inspect('a')).permits, 4);
  // An option that is refused leaves none of the others to the next call.
  await assert.rejects(locks.acquire('b', { ttl: LONG, shared: true, permits: 1.5 }), InvalidError);
  await (await locks.acquire('b', { ttl: LONG, atLeast: 2 * LONG })).release();
  assert.ok((await admin.pTTL('b')) > LONG && (await locks.inspect('b')).kind === 'exclusive');
});
