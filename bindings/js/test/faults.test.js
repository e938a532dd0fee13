import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createClient } from 'redis';
import { InvalidError, LostError, Redlock, UnavailableError } from 'libredlock';
import { suspendAware } from '../src/clock.js';
import { LONG, PATIENCE, aborted, blockEventLoop, client, eventually, open, queued, setUp, startProxy, startRedis } from './support.js';

test('a holder that is cut off knows of the loss before anyone else acquires', async (t) => {
  const { locks, port } = await setUp(t);
  const proxy = await startProxy(t, port);
  const { signal } = await (await open(t, proxy.url)).acquire('a', { ttl: 1000, renew: true });
  proxy.mode = 'refuse';
  proxy.cut();
  await locks.acquire('a', { ttl: LONG, wait: LONG });
  assert.ok(signal.reason instanceof LostError);
});

test('synchronized gives the result of work that its lease covered, though the release fails', async (t) => {
  const { locks, admin, signal } = await setUp(t, { timeout: 1500 });
  const work = () => {
    signal('SIGSTOP');
    return 'done';
  };
  assert.equal(await locks.synchronized('a', { ttl: LONG }, work), 'done');
  signal('SIGCONT');
  await eventually(async () => (await admin.exists('a')) === 0);
});

test('thousands of locks may be lost at once, with listeners that call back', async (t) => {
  const { locks, admin } = await setUp(t);
  // Re-entry makes many handles for few requests.
  const enter = () => locks.acquire('a', { ttl: LONG, owner: 'job' });
  const first = await enter();
  const all = await Promise.all(Array.from({ length: 5000 }, enter));
  const found = [];
  for (const lock of all) lock.signal.addEventListener('abort', () => found.push(lock.release().catch((e) => e.name)));
  await admin.del('a');
  await assert.rejects(first.check(), LostError);
  await eventually(() => found.length === all.length);
  assert.deepEqual(new Set(await Promise.all(found)), new Set(['LostError']));
  assert.ok(await locks.acquire('b', { ttl: LONG }));
});

test('a long chain of locks that share names may expire at once', async (t) => {
  const { locks } = await setUp(t);
  // With less, renewing the chain would leave a busy machine no time to finish it.
  const ttl = 12_000;
  const chain = [];
  for (let n = 0; n < 3000; n++) {
    chain.push(await locks.acquire(`n${n}`, { ttl, renew: true, owner: 'job', also: [`n${n + 1}`] }));
  }
  blockEventLoop(ttl);
  for (const lock of chain) assert.equal((await aborted(lock.signal)).name, 'LostError');
  assert.ok(await locks.acquire('b', { ttl: LONG }));
});

test('a quorum works without a minority, and not without a majority', async (t) => {
  const servers = await Promise.all([1, 2, 3].map(() => startRedis(t)));
  const clients = await Promise.all(servers.map(({ url }) => client(t, { url })));
  const locks = await Redlock.open(clients, { timeout: PATIENCE });
  const first = await locks.acquire('a', { ttl: LONG, fence: true });
  const waiter = locks.acquire('a', { ttl: LONG, wait: LONG, fence: true });
  await queued(servers[1].admin, 'a', 1);
  await servers[0].stop();
  await first.release();
  const second = await waiter;
  assert.ok(second.fence > first.fence);
  assert.deepEqual([await clients[1].exists('a'), await clients[2].exists('a')], [1, 1]);

  await servers[1].stop();
  const hasty = await Redlock.open(clients, { timeout: 200 });
  await assert.rejects(hasty.acquire('b', { ttl: LONG }), { name: 'UnavailableError', message: /Redis node 2/ });
  clients.forEach((redis) => redis.destroy());
});

test('a quorum of clients works while one has never connected', async (t) => {
  const servers = await Promise.all([1, 2, 3].map(() => startRedis(t)));
  await servers[0].stop();
  const clients = servers.map(({ url }) => createClient({ url }).on('error', () => {}));
  for (const redis of clients) {
    redis.connect().catch(() => {});
    t.after(() => redis.destroy());
  }
  const locks = await Redlock.open(clients, { timeout: PATIENCE });
  assert.equal(await locks.synchronized('a', { ttl: LONG }, () => 'done'), 'done');
});

test('a reply that came while the event loop was blocked counts, however late it is read', async (t) => {
  const { locks } = await setUp(t, { timeout: 1500 });
  const lock = await locks.acquire('a', { ttl: LONG });
  await lock.check();
  const checked = lock.check();
  // The request has left, and the event loop has not turned.
  await null;
  blockEventLoop(1600);
  assert.ok(lock.valid);
  await checked;
});

test('a quorum that has one server three times is refused', async (t) => {
  const { url } = await startRedis(t);
  const locks = await Redlock.open(await Promise.all([2, 3, 3].map((RESP) => client(t, { url, RESP }))));
  await assert.rejects(locks.acquire('a', { ttl: LONG }), InvalidError);
});

test('a Connection that throws or answers nonsense gives no lock, and does no harm', async (t) => {
  const { admin } = await startRedis(t);
  let spoil;
  const send = (command) => spoil(() => admin.sendCommand(command).catch((error) => error));
  const locks = await Redlock.open({ send }, { timeout: 200 });
  const throwing = () => assert.fail('a bug in the adapter');
  for (spoil of [throwing, () => undefined, () => true, () => ({}), () => [[1]], () => Promise.reject('text')]) {
    await assert.rejects(locks.acquire('a', { ttl: LONG }), UnavailableError);
  }
  spoil = (real) => real();
  await eventually(() => locks.acquire('a', { ttl: LONG, wait: LONG }).catch(() => null));
});

test('after a crash inside the module, calls reject and locks count as lost', async (t) => {
  const { admin } = await startRedis(t);
  const endless = [];
  endless.push(endless);
  const send = (command) => (command.includes('b') ? endless : admin.sendCommand(command).catch((error) => error));
  const locks = await Redlock.open({ send }, { timeout: PATIENCE });
  const lock = await locks.acquire('a', { ttl: LONG, renew: true });
  const { signal } = lock;
  await assert.rejects(locks.acquire('b', { ttl: LONG }), { name: 'InternalError' });
  assert.ok((await aborted(signal)) instanceof LostError && !lock.valid);
  await assert.rejects(lock.release(), { name: 'InternalError' });
  assert.ok(await (await Redlock.open(admin)).acquire('b', { ttl: LONG }));
});

test('the clock counts suspend, and ignores a wall clock that is set', () => {
  const at = { steady: 5, wall: 1e12, uptime: 70_003 };
  const now = suspendAware({
    steady: () => at.steady,
    wall: () => at.wall,
    uptime: () => Math.floor(at.uptime / 10) * 10,
  });
  const passed = (steady, wall, uptime) => {
    const before = now();
    Object.assign(at, { steady: at.steady + steady, wall: at.wall + wall, uptime: at.uptime + uptime });
    return now() - before;
  };
  assert.equal(passed(104, 104, 104), 104);
  assert.equal(passed(4, 3_600_000, 4), 4);
  assert.equal(passed(4, -7_200_000, 4), 4);
  const slept = passed(1, 30_007, 30_007);
  assert.ok(slept >= 30_007 && slept <= 30_027, String(slept));
  assert.equal(passed(4, 1000, 4), 4);
});
