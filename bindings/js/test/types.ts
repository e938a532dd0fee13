// Never run: the type checker holds the declarations to what a user would write.

import { createClient, createCluster } from 'redis';
import { createClient as createClient5 } from 'redis5';
import { Redlock, type Connection } from 'libredlock';

declare const adapter: Connection;
const locks = await Redlock.open([createClient(), createClient5({ RESP: 3 }), adapter], { prefix: 'app:' });
const lock = await locks.acquire('a', { ttl: 1000, signal: AbortSignal.timeout(1) });
await using sure = await locks.acquireOrThrow('b', { ttl: 1000 });
export const fences: (number | undefined)[] = sure.kind === 'exclusive' ? sure.keys.map((key) => key.fence) : [];
export const fence: number | undefined = lock?.fence;
export const result: string = await locks.synchronized('a', { ttl: 1000 }, async () => 'done');

const byUrl = await Redlock.open('redis://localhost');
export const held: boolean = (await byUrl.inspect('a')).kind !== 'free';
for await (const { name } of byUrl.list('job:')) await byUrl.forceRelease(name);

// @ts-expect-error: a URL has its settings in it
Redlock.open('redis://localhost', { prefix: 'app:' });
// @ts-expect-error: it is null when the lock is busy
lock.release();
// @ts-expect-error: a ttl is required
locks.acquire('a', { wait: 1 });
// @ts-expect-error: a Cluster client needs a Connection
Redlock.open(createCluster({ rootNodes: [] }));
