// What the package takes from Node and the system: entropy, files, addresses, TLS and the clock.

import assert from 'node:assert/strict';
import dns from 'node:dns';
import { once } from 'node:events';
import { closeSync, openSync, renameSync, writeFileSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { suspendAware } from '../src/clock.js';
import { LONG, eventually, openUrl, run, runProgram, scratch, setUp, startProxy, startRedis } from './support.js';

/** A program whose generator repeats itself, as in each copy of a snapshot. It prints each token's random part. */
const copyOfASnapshot = (more) => `
  import crypto from 'node:crypto';
  import fs from 'node:fs';
  import { syncBuiltinESMExports } from 'node:module';
  crypto.randomFillSync = (bytes, start = 0, length = bytes.length) => bytes.fill(7, start, start + length);
  ${more}
  syncBuiltinESMExports();
  const { Redlock } = await import('libredlock');
  const locks = await Redlock.open(process.env.REDIS_URL);
  const draw = () => locks.synchronized('a', { ttl: ${LONG} }, (lock) => lock.token.split(':')[1]);
`;

test('each token is read from the kernel when it is needed, and no sooner', async (t) => {
  const { url } = await startRedis(t);
  const watchReads = `
    const { readSync } = fs;
    let read = '';
    fs.readSync = (file, bytes, start, length, position) => {
      const count = readSync(file, bytes, start, length, position);
      read += Buffer.from(bytes.subarray(start, start + count)).reverse().toString('hex');
      return count;
    };`;
  const source = `${copyOfASnapshot(watchReads)}
    await draw();
    read = '';
    const token = await draw();
    console.log(read === token);`;
  assert.equal(await runProgram(source, { REDIS_URL: `${url}?timeout=20s` }), 'true\n');
});

test('copies of a snapshot differ even where a sandbox hides the kernel', async (t) => {
  const { url } = await startRedis(t);
  const hide = `
    const { openSync } = fs;
    fs.openSync = (path, ...rest) => openSync(path === '/dev/urandom' ? '/dev/hidden' : path, ...rest);`;
  const token = () => runProgram(`${copyOfASnapshot(hide)} console.log(await draw());`, { REDIS_URL: `${url}?timeout=20s` });
  const [first, second] = [await token(), await token()];
  assert.match(first, /^(07){8}/);
  assert.notEqual(first, second);
});

test("files that hang fail only their own calls, and leave Node's threads to the program", async (t) => {
  const { url, admin, locks } = await setUp(t);
  await admin.aclSetUser('app', ['on', '>secret', '~*', '&*', '+@all']);
  const folder = scratch(t);
  // Opening a FIFO waits for its other end, as a mount that hangs does for its server.
  const [password, authority] = [join(folder, 'password'), join(folder, 'authority')];
  await run('mkfifo', [password, authority]);
  const login = { username: 'app', password_file: password };
  const opening = assert.rejects(openUrl(t, 'rediss://127.0.0.1:1', { tls_ca: authority }), /tls_ca=.*PEM/);
  const attempt = async () => (await openUrl(t, url, { ...login, timeout: '200ms' })).inspect('a');
  await Promise.all(Array.from({ length: 16 }, () => assert.rejects(attempt(), { name: 'UnavailableError' })));
  await stat(folder);
  await locks.acquireOrThrow('a', { ttl: LONG });

  const otherEnds = [password, authority].map((path) => openSync(path, 'w'));
  writeFileSync(`${password}.new`, 'secret');
  renameSync(`${password}.new`, password);
  otherEnds.forEach((file) => closeSync(file));
  await opening;
  assert.equal((await (await openUrl(t, url, login)).inspect('a')).kind, 'exclusive');
});

test('input past a limit is refused before any of it is copied', async (t) => {
  const { locks } = await setUp(t);
  const [longest, huge] = [Buffer.alloc(64 << 10, 0xff), Buffer.alloc(16 << 20, 0xff)];
  const also = Array(998).fill(longest);
  const acquire = (name, options) => () => locks.acquire(name, { ttl: LONG, also, ...options });
  const before = process.memoryUsage().external;
  for (const [call, message] of [
    [acquire(huge), 'the name has 16777216 bytes'],
    [acquire('é'.repeat(40_000)), 'the name has 80000 bytes'],
    [acquire('a', { also: [...also, huge] }), 'the name has 16777216 bytes'],
    [acquire('a', { also: [...also, ...also] }), '1997 names given'],
    [acquire('a', { token: huge }), 'the token has 16777216 bytes'],
    [acquire('a', { owner: huge }), 'the owner has 16777216 bytes'],
    [acquire('a', { label: huge }), 'the label has 16777216 bytes'],
    [() => locks.adopt('a', huge), 'the token has 16777216 bytes'],
    [() => locks.inspect(huge), 'the name has 16777216 bytes'],
    [() => locks.forceRelease(huge), 'the name has 16777216 bytes'],
  ]) {
    await assert.rejects(call(), { name: 'InvalidError', message: new RegExp(message) });
    assert.ok(process.memoryUsage().external - before < huge.length / 2, message);
  }
});

const notLinux = process.platform !== 'linux' && 'only Linux has more than one loopback address';

test("a host name's silent addresses delay no call", { skip: notLinux }, async (t) => {
  // A stopped server whose backlog is full answers no new connection.
  const hosts = Array.from({ length: 12 }, (_, n) => `127.0.0.${n + 1}`);
  const [silent, live] = await Promise.all([startRedis(t, () => [`bind ${hosts.join(' ')}`, 'tcp-backlog 1']), startRedis(t)]);
  silent.signal('SIGSTOP');
  const isFull = (host) => {
    const socket = connect(silent.port, host).on('error', () => {});
    t.after(() => socket.destroy());
    return Promise.race([once(socket, 'connect').then(() => false), sleep(200, true)]);
  };
  await Promise.all(hosts.map((host) => eventually(() => isFull(host))));
  await startProxy(t, live.port, { host: '127.0.0.99', port: silent.port });
  const found = [...hosts, '127.0.0.99'].map((address) => ({ address, family: 4 }));
  t.mock.method(dns, 'lookup', (_host, _options, done) => done(null, found));
  const locks = await openUrl(t, `redis://redis.test:${silent.port}`, { timeout: '2900ms' });
  assert.equal((await locks.inspect('a')).kind, 'free');
});

test('an uptime of whole seconds makes the clock neither jump nor miss a suspend', () => {
  for (let phase = 0; phase < 1000; phase += 50) {
    const at = { steady: 5, wall: 1e12, uptime: 70_000 + phase };
    const now = suspendAware({ steady: () => at.steady, wall: () => at.wall, uptime: () => Math.floor(at.uptime / 1000) * 1000 });
    const beyond = (steady, suspend, setBy) => {
      const before = now();
      at.steady += steady;
      at.uptime += steady + suspend;
      at.wall += steady + suspend + setBy;
      return now() - before - steady - suspend;
    };
    for (const setBy of [3_600_000, -3_600_000, -15, -700]) assert.equal(beyond(130, 0, setBy), 0);
    for (const suspend of [300, 30_007]) assert.equal(beyond(130, suspend, 0), 10);
    assert.ok(beyond(130, 0, 15) <= 25);
    assert.ok(beyond(130, 30_007, -3_600_000) >= 0);
  }
});
