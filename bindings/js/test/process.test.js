// What keeps a program alive, and what it leaves in memory.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  BY_URL, LONG, PACKAGE, PRELUDE, eventually, queued, run, runProgram, scratch, setUp, startRedis, subscribers,
} from './support.js';

const onClient = (redis) => `${PRELUDE.replace("'redis'", `'${redis}'`)} redis.unref();`;

for (const [way, prelude] of Object.entries({ URL: BY_URL, redis5: onClient('redis5'), redis6: onClient('redis') })) {
  test(`${way}: a wait keeps a program alive; renewal and the subscription do not`, async (t) => {
    const { locks, admin, url } = await setUp(t);
    const holder = await locks.acquire('a', { ttl: LONG });
    const program = runProgram(
      `${prelude}
      const lock = await locks.acquire('a', { ttl: ${LONG}, wait: Infinity, renew: true });
      console.log(lock.signal.aborted);`,
      { REDIS_URL: url },
    );
    await Promise.all([queued(admin, 'a', 1), subscribers(admin, 1)]);
    await holder.release();
    assert.equal(await program, 'false\n');
  });
}

test('a server that accepts no connection does not keep a program alive', async (t) => {
  const { url, signal } = await startRedis(t, () => ['tcp-backlog 1']);
  signal('SIGSTOP');
  // Each client takes a place in the backlog, and those after them stay connecting.
  const source = `
    import { Redlock } from 'libredlock';
    const attempt = async () => (await Redlock.open(process.env.REDIS_URL)).inspect('a').catch((error) => error.message);
    console.log(...(await Promise.all(Array.from({ length: 6 }, attempt))));`;
  assert.match(await runProgram(source, { REDIS_URL: `${url}?timeout=200ms` }), /timed out connecting/);
});

test('clean-ups that cannot reach Redis do not keep a program alive', async (t) => {
  const { url } = await setUp(t);
  const source = `${PRELUDE}
    const lock = await locks.acquire('a', { ttl: 10 * ${LONG} });
    redis.destroy();
    await lock.release().catch((error) => console.log(error.name));`;
  assert.equal(await runProgram(source, { REDIS_URL: url }), 'UnavailableError\n');
});

test('collecting a handle neither releases its lock nor ends its renewal or its signal', async (t) => {
  const { admin, url } = await setUp(t);
  const source = `${PRELUDE}
    import { setTimeout as sleep } from 'node:timers/promises';
    let collected = 0;
    const registry = new FinalizationRegistry(() => collected++);
    async function drop(name, options, read) {
      const lock = await locks.acquire(name, options);
      registry.register(lock, name);
      return lock[read];
    }
    await drop('plain', { ttl: ${LONG} });
    await drop('renewed', { ttl: 1500, renew: true });
    const signal = await drop('watched', { ttl: 1000 }, 'signal');
    for (; collected < 3; await sleep(5)) gc();
    const { renewed } = locks.counters();
    while (!signal.aborted || locks.counters().renewed < renewed + 2) await sleep(5);
    await redis.close();`;
  await runProgram(source, { REDIS_URL: url });
  assert.equal(await admin.exists('plain'), 1);
});

test('over TLS too, a release in the background has left the process when it returns', async (t) => {
  const pem = join(scratch(t), 'own.pem');
  await run('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-subj', '/CN=own', '-keyout', pem, '-out', pem]);
  const { other, admin } = await startRedis(t, (ports) => [
    `tls-port ${ports.other}`, `tls-cert-file ${pem}`, `tls-key-file ${pem}`, 'tls-auth-clients no',
  ]);
  const source = `${BY_URL}
    const held = [await locks.acquire('a', { ttl: 600_000, also: ['b', 'c'] }), await locks.acquire('d', { ttl: 600_000 })];
    for (const lock of held) await lock.release();
    console.log('released');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  `;
  const env = { REDIS_URL: `rediss://127.0.0.1:${other}?tls_ca=${pem}&release=background&timeout=1m` };
  const child = spawn(process.execPath, ['--input-type=module', '--eval', source], { cwd: PACKAGE, env });
  t.after(() => child.kill('SIGKILL'));
  await once(child.stdout, 'data');
  await eventually(async () => (await admin.dbSize()) === 0);
});
