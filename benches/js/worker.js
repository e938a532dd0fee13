// The JavaScript worker: node --expose-gc worker.js LIBRARY URL. driver/worker.go has the protocol.

import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';
import { Redlock } from '../../bindings/js/src/index.js';

const { createClient } = createRequire(new URL('../../bindings/js/', import.meta.url))('redis');

const TTL = 10_000;
const COMPARE_AND_DELETE = "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 0";

/** @typedef {(name: string) => Promise<void>} Cycle */

/** @type {Redlock | undefined} The client, if it releases in the background. */
let inBackground;

/** @returns {Cycle} */
function ours(/** @type {Redlock} */ locks) {
  if (process.argv[3].includes('release=background')) inBackground = locks;
  return async (name) => {
    const lock = await locks.acquire(name, { ttl: TTL });
    await lock.release();
  };
}

/**
 * By sendCommand, which is quicker than the client's set and evalSha.
 * @returns {Promise<Cycle>}
 */
async function byHand(/** @type {string} */ url) {
  const redis = await createClient({ url }).connect();
  const digest = await redis.scriptLoad(COMPARE_AND_DELETE);
  return async (name) => {
    const token = randomUUID();
    const set = await redis.sendCommand(['SET', name, token, 'NX', 'PX', String(TTL)]);
    const deleted = await redis.sendCommand(['EVALSHA', digest, '1', name, token]);
    if (set !== 'OK' || deleted !== 1) throw new Error(`${name} was not free`);
  };
}

/** @type {Record<string, (url: string) => Promise<Cycle>>} */
const libraries = {
  libredlock: async (url) => ours(await Redlock.open(url)),
  'libredlock-borrowed': async (url) => ours(await Redlock.open(await createClient({ url }).connect())),
  'node-redis': byHand,
};
const cycle = await libraries[process.argv[2]](process.argv[3]);
let nameOf = (/** @type {number} */ caller) => `js:${caller}`;

/** @type {Record<string, (...numbers: number[]) => Promise<number[]> | number[]>} */
const commands = {
  async cycles(callers, span, limit) {
    const start = performance.now();
    const elapsed = () => (performance.now() - start) * 1e6;
    let total = 0;
    const run = async (/** @type {number} */ caller) => {
      for (let done = 0; done < limit && elapsed() < span; done++, total++) await cycle(nameOf(caller));
      while (inBackground && (await inBackground.inspect(nameOf(caller))).kind !== 'free');
    };
    await Promise.all(Array.from({ length: callers }, (_, caller) => run(caller)));
    return [total, Math.round(elapsed())];
  },

  /** From now on, every cycle has a new name. */
  vary() {
    let names = 0;
    nameOf = () => `js:name:${names++}`;
    return [];
  },

  /** The bytes in use. `external` includes the module's memory, and lags by a collection. */
  heap() {
    globalThis.gc();
    globalThis.gc();
    const { heapUsed, external } = process.memoryUsage();
    return [heapUsed + external];
  },
};

console.log();
for await (const line of createInterface({ input: process.stdin })) {
  const [verb, ...words] = line.split(' ');
  console.log((await commands[verb](...words.map(Number))).join(' '));
}
process.exit();
