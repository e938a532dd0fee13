// A client that was opened by URL, on each kind of deployment.

import assert from 'node:assert/strict';
import dns from 'node:dns';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Redlock } from 'libredlock';
import { LONG, PATIENCE, eventually, freePort, names, openUrl, queued, scratch, startProxy, startRedis, subscribers } from './support.js';

const ttl = 10 * LONG;
const hosts = (servers) => servers.map(({ port }) => `127.0.0.1:${port}`).join();
const connections = async (admin) => (await admin.clientList()).length - 1;

/** Resolves once the replica confirms the master's writes. */
async function startPair(t) {
  const master = await startRedis(t, () => ['repl-diskless-sync-delay 0']);
  const replica = await startRedis(t, () => [`replicaof 127.0.0.1 ${master.port}`]);
  await eventually(async () => (await master.admin.set('warm', '1')) && (await master.admin.wait(1, 100)) === 1);
  return [master, replica];
}

function startSentinel(t, master, ...lines) {
  return startRedis(t, () => [`sentinel monitor main 127.0.0.1 ${master.port} 1`, ...lines]);
}

test('a socket, a database, a prefix, a URL object and a pasted string all reach Redis', async (t) => {
  const { url, port, dir, admin } = await startRedis(t, (made) => [`unixsocket ${made.dir}/socket`]);
  await admin.select(2);
  const timeout = `timeout=${PATIENCE}ms`;
  const urls = [`unix://${dir}/socket?db=2&`, `tcp://127.0.0.1:${port}?database=2&`].map((start) => `${start}prefix=é:&${timeout}`);
  for (const each of [...urls, new URL(`${url}/2?prefix=é:&${timeout}`)]) {
    const locks = await Redlock.open(each);
    await locks.synchronized('a', { ttl }, async ({ token }) => assert.equal(await admin.get('é:a'), token));
    await locks.close();
  }
});

test('close closes its connections, and so does the release of a lock that outlived it', async (t) => {
  const { url, admin } = await startRedis(t);
  const locks = await openUrl(t, url);
  assert.equal(await connections(admin), 0);
  const lock = await locks.acquire('a', { ttl });
  await locks.close();
  await eventually(async () => (await connections(admin)) === 0);
  await lock.extend(ttl);
  await lock.release();
  await eventually(async () => (await connections(admin)) === 0);
  assert.equal(await admin.exists('a'), 0);
});

test('close finishes a release in the background before it closes its connections', async (t) => {
  const { url, admin } = await startRedis(t);
  const locks = await openUrl(t, url, { release: 'background' });
  await locks.synchronized('a', { ttl }, () => {});
  const lock = await locks.acquire('a', { ttl });
  // The release needs a second request, and the first is answered after close would stop tidying.
  await admin.scriptFlush();
  await admin.sendCommand(['CLIENT', 'PAUSE', '700']);
  await lock.release();
  await locks.close();
  assert.equal(await admin.exists('a'), 0);
});

test('a failure to connect or log in says why, without the password', async (t) => {
  const { port, admin } = await startRedis(t);
  await admin.configSet('requirepass', 'right');
  const closed = await freePort();
  const both = [{ address: '127.0.0.1', family: 4 }, { address: '::ffff:127.0.0.1', family: 6 }];
  t.mock.method(dns, 'lookup', (host, options, done) => (options.all ? done(null, both) : done(null, '127.0.0.1', 4)));
  for (const [host, options, message] of [
    [`:hunter2@127.0.0.1:${closed}`, {}, /cannot connect: .*ECONNREFUSED/],
    [`:hunter2@redis.test:${closed}`, {}, /cannot connect: .*ECONNREFUSED/],
    [`:hunter2@127.0.0.1:${port}`, {}, /password is wrong/],
    [`127.0.0.1:${port}`, { password_file: join(scratch(t), 'hunter2'), timeout: '300ms' }, /password_file: no such file/],
  ]) {
    const error = await (await openUrl(t, `redis://${host}`, options)).acquire('a', { ttl }).catch((thrown) => thrown);
    assert.equal(error.name, 'UnavailableError');
    assert.match(error.message, message);
    assert.doesNotMatch(error.stack, /hunter2/);
  }
});

test('a held lock survives a rotation of password_file, and the reconnection after it', async (t) => {
  const { port, admin } = await startRedis(t);
  const path = join(scratch(t), 'password');
  const rotate = (password) => {
    writeFileSync(path, `${password}\n`);
    return admin.aclSetUser('app', ['on', 'resetpass', `>${password}`, '~*', '&*', '+@all']);
  };
  await rotate('first');
  const lock = await (await openUrl(t, `redis://app:@127.0.0.1:${port}`, { password_file: path })).acquire('a', { ttl });
  await rotate('second');
  assert.equal(await admin.sendCommand(['CLIENT', 'KILL', 'USER', 'app']), 1);
  await lock.check();
});

test('a connection that has gone silent is replaced within the call', async (t) => {
  const proxy = await startProxy(t, (await startRedis(t)).port);
  const lock = await (await openUrl(t, proxy.url, { timeout: '4s' })).acquire('a', { ttl });
  proxy.sockets.forEach((socket) => socket.pause());
  await lock.release();
});

test('it follows a name that DNS has moved to the new master', async (t) => {
  const [master, replica] = await startPair(t);
  // Behind one name, both have the same port.
  const elsewhere = await startProxy(t, replica.port, { host: '127.0.0.2', port: master.port });
  let address = '127.0.0.1';
  t.mock.method(dns, 'lookup', (host, options, done) => (options.all ? done(null, [{ address, family: 4 }]) : done(null, address, 4)));
  const locks = await openUrl(t, `redis://redis.test:${master.port}`, { replicas: 1 });
  const lock = await locks.acquire('a', { ttl });
  await replica.admin.sendCommand(['REPLICAOF', 'NO', 'ONE']);
  await master.admin.replicaOf('127.0.0.1', replica.port);
  address = '127.0.0.2';
  await lock.release();
  assert.deepEqual([await replica.admin.exists('a'), elsewhere.sockets.size > 0], [0, true]);
});

test('with replicas, a lock is granted only once they have it', async (t) => {
  const [master, replica] = await startPair(t);
  const lock = await (await openUrl(t, master.url, { replicas: 1 })).acquire('a', { ttl });
  assert.equal(await replica.admin.get('a'), lock.token);
  replica.signal('SIGSTOP');
  const hasty = await openUrl(t, master.url, { replicas: 1, timeout: '2s' });
  await assert.rejects(hasty.acquire('b', { ttl }), { name: 'UnavailableError', message: /0 of the 1 replicas/ });
});

test('a holder and a waiter ride out a Sentinel failover', async (t) => {
  const [master, replica] = await startPair(t);
  const sentinel = await startSentinel(t, master);
  const url = `redis+sentinel://127.0.0.1:${await freePort()},${hosts([sentinel])}/main`;
  const locks = await openUrl(t, url);
  const lock = await locks.acquire('a', { ttl, fence: true });
  const waiter = locks.acquire('a', { ttl, wait: ttl, fence: true });
  await queued(replica.admin, 'a', 1);
  await eventually(() => sentinel.admin.sendCommand(['SENTINEL', 'FAILOVER', 'main']).catch(() => false));
  // The sentinel cuts the connections of the server that it promotes.
  await eventually(() => replica.admin.role().then(({ role }) => role === 'master', () => false));
  await master.stop();
  await lock.release();
  const next = await waiter;
  assert.ok(next.fence > lock.fence);
  assert.equal(await replica.admin.get('a'), next.token);
});

test('address_map reaches a master that is announced elsewhere, and the error names it', async (t) => {
  const [server, announced] = [await startRedis(t), { port: await freePort() }];
  const sentinel = await startSentinel(t, announced);
  await sentinel.admin.aclSetUser('default', ['resetpass', '>secret']);
  const login = { sentinel_password_file: join(scratch(t), 'password') };
  writeFileSync(login.sentinel_password_file, 'secret');
  const url = `redis+sentinel://${hosts([sentinel])}/main`;
  await assert.rejects((await openUrl(t, url, { ...login, timeout: '2s' })).inspect('a'), /address_map=ANNOUNCED=REAL/);
  const locks = await openUrl(t, url, { ...login, address_map: `${hosts([announced])}=${hosts([server])}` });
  assert.equal((await locks.acquire('a', { ttl })).token, await server.admin.get('a'));
});

test('in a Cluster, locks are taken, awaited and listed on every master, and follow a slot', async (t) => {
  const nodes = await Promise.all([0, 1].map(() => startRedis(t, ({ other }) => ['cluster-enabled yes', `cluster-port ${other}`])));
  const tell = (node, ...words) => nodes[node].admin.sendCommand(['CLUSTER', ...words.map(String)]);
  await Promise.all([0, 1].map((node) => tell(node, 'SET-CONFIG-EPOCH', node + 1)));
  await Promise.all([tell(0, 'ADDSLOTSRANGE', 0, 8191), tell(1, 'ADDSLOTSRANGE', 8192, 16383)]);
  await tell(0, 'MEET', '127.0.0.1', nodes[1].port, nodes[1].other);
  for (const node of [0, 1]) await eventually(async () => (await tell(node, 'INFO')).includes('cluster_state:ok'));

  // The slots of a and b are 15495 and 3300.
  const locks = await openUrl(t, `redis+cluster://${hosts([nodes[0]])}`);
  const both = await locks.acquire('a', { ttl, also: ['b'], fence: true });
  const waiter = locks.acquire('a', { ttl, wait: ttl });
  await subscribers(nodes[1].admin, 1);
  assert.deepEqual(await names(locks.list()), ['a', 'b']);
  await both.release();
  await (await waiter).release();

  const [slot, id] = [await tell(0, 'KEYSLOT', 'c'), await tell(1, 'MYID')];
  for (const node of [1, 0]) await tell(node, 'SETSLOT', slot, 'NODE', id);
  assert.equal((await locks.acquire('c', { ttl })).token, await nodes[1].admin.get('c'));
});

test('a quorum works with a minority frozen, and not with a majority gone', async (t) => {
  const servers = await Promise.all([1, 2, 3].map(() => startRedis(t)));
  const url = `redis+quorum://${hosts(servers)}`;
  const locks = await openUrl(t, url);
  const first = await locks.acquire('a', { ttl, fence: true });
  const waiter = locks.acquire('a', { ttl, wait: ttl, fence: true });
  await queued(servers[1].admin, 'a', 1);
  servers[0].signal('SIGSTOP');
  await first.release();
  assert.ok((await waiter).fence > first.fence);
  await Promise.all([servers[0].stop(), servers[1].stop()]);
  await assert.rejects((await openUrl(t, url)).acquire('b', { ttl }), { name: 'UnavailableError', message: /2 of 3 failed/ });
});
