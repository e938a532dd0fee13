// Never run: the type checker holds the declarations to what a user would write.

import { createClient, createCluster } from 'redis';
import { createClient as createClient5 } from 'redis5';
import { Redlock, type Connection, type Holder, type Info, type Lock, type Waiter } from 'libredlock';

declare const adapter: Connection;
const locks = await Redlock.open([createClient(), createClient5({ RESP: 3 }), adapter], { prefix: 'app:' });
const lock = await locks.acquire('a', { ttl: 1000, signal: AbortSignal.timeout(1) });
await using sure = await locks.acquireOrThrow('b', { ttl: 1000 });
export const fences: (number | undefined)[] = sure.kind === 'exclusive' ? sure.keys!.map((key) => key.fence) : [];
export const fence: number | undefined = lock?.fence;
export const result: string = await locks.synchronized('a', { ttl: 1000 }, async () => 'done');

const byUrl = await Redlock.open('redis://localhost');
export const held: boolean = (await byUrl.inspect('a')).kind !== 'free';
for await (const { name } of byUrl.list('job:')) await byUrl.forceRelease(name);

// Test doubles as they were written for release 1.1.0. Never add a member to them.
const nothing = async () => {};
const fakeLock: Lock = {
  name: 'a', token: 't', fence: undefined, remaining: 1, valid: true, signal: new AbortController().signal,
  check: nothing, extend: nothing, upgrade: async () => true, downgrade: nothing, release: nothing, detach() {},
  [Symbol.asyncDispose]: nothing,
};
const holder: Holder = { host: 'h', pid: 1, label: null, ttl: 1, held: null };
const waiter: Waiter = { host: 'h', pid: 2, label: null, mode: 'shared' };
const info: Info = { name: 'a', kind: 'exclusive', ttl: 1, limit: null, permits: 0, waiters: 1, holders: [holder], queue: [waiter] };
export const fakeClient: Pick<Redlock, 'acquire' | 'adopt' | 'synchronized' | 'inspect' | 'list'> = {
  acquire: async () => fakeLock,
  adopt: async () => fakeLock,
  synchronized: async <T>(_name: unknown, _options: unknown, work: (lock: Lock) => T): Promise<Awaited<T>> => await work(fakeLock),
  inspect: async () => info,
  async *list() {
    yield info;
  },
};

// @ts-expect-error: a URL has its settings in it
Redlock.open('redis://localhost', { prefix: 'app:' });
// @ts-expect-error: it is null when the lock is busy
lock.release();
// @ts-expect-error: a ttl is required
locks.acquire('a', { wait: 1 });
// @ts-expect-error: a Cluster client needs a Connection
Redlock.open(createCluster({ rootNodes: [] }));
