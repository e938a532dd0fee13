// The JavaScript binding's size, rate and memory: one JSON object a line.
//
//   node --expose-gc benches/js/bench.js URL [--cycles N] [--rounds N] [--seconds S] [size] [rate] [memory]
//
// It needs `make wasm` and the packages of bindings/js.

import { randomUUID } from 'node:crypto';
import { statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { parseArgs } from 'node:util';
import { Redlock } from '../../bindings/js/src/index.js';

const binding = new URL('../../bindings/js/', import.meta.url);
const { createClient } = createRequire(binding)('redis');

const TTL = 10_000;
const COMPARE_AND_DELETE = "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 0";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    cycles: { type: 'string', default: '100000' },
    rounds: { type: 'string', default: '10' },
    seconds: { type: 'string', default: '0.4' },
  },
});
const [url, ...chosen] = positionals;
const measurements = { size, rate, memory };
if (!url || !globalThis.gc || chosen.some((name) => !(name in measurements))) {
  console.error('usage: node --expose-gc bench.js URL [--cycles N] [--rounds N] [--seconds S] [size] [rate] [memory]');
  process.exit(2);
}

// The binding keeps its instance private, so note it as it is made.
let wasmMemory;
WebAssembly.Instance = class extends WebAssembly.Instance {
  constructor(...args) {
    super(...args);
    wasmMemory = this.exports.memory;
  }
};

const redis = await createClient({ url }).connect();
const locks = await Redlock.open(redis);
const digest = await redis.scriptLoad(COMPARE_AND_DELETE);

const report = (object) => console.log(JSON.stringify(object));
const together = (callers, work) => Promise.all(Array.from({ length: callers }, (_, caller) => work(caller)));

async function ours(name) {
  const lock = await locks.acquire(name, { ttl: TTL });
  await lock.release();
}

/** By sendCommand, which is quicker than the client's set and evalSha. */
async function byHand(name) {
  const token = randomUUID();
  const set = await redis.sendCommand(['SET', name, token, 'NX', 'PX', String(TTL)]);
  const deleted = await redis.sendCommand(['EVALSHA', digest, '1', name, token]);
  if (set !== 'OK' || deleted !== 1) throw new Error(`${name} was not free`);
}

async function cyclesPerSecond(cycle, callers) {
  const start = performance.now();
  const end = start + values.seconds * 1000;
  let cycles = 0;
  await together(callers, async (caller) => {
    for (; performance.now() < end; cycles++) await cycle(`bench:js:${caller}`);
  });
  return (cycles * 1000) / (performance.now() - start);
}

function size() {
  report({ measurement: 'size', bytes: statSync(new URL('redlock.wasm', binding)).size });
}

/** The two take turns, so that a change in the machine's load falls on both. */
async function rate() {
  for (const callers of [1, 64]) {
    const rounds = [];
    for (let round = 0; round < Number(values.rounds) + 2; round++) {
      rounds.push([await cyclesPerSecond(ours, callers), await cyclesPerSecond(byHand, callers)]);
    }
    const warm = rounds.slice(2);
    report({
      measurement: 'rate',
      callers,
      libredlock: warm.map((round) => Math.round(round[0])),
      by_hand: warm.map((round) => Math.round(round[1])),
    });
  }
}

/** Every cycle has a new name. */
async function memory() {
  let done = 0;
  const after = async (cycles) => {
    const end = done + cycles;
    await together(16, async () => {
      while (done < end) await ours(`bench:js:name:${done++}`);
    });
    globalThis.gc();
    const { heapUsed, rss } = process.memoryUsage();
    return { wasm: wasmMemory.buffer.byteLength, heap: heapUsed, rss };
  };
  const cycles = Number(values.cycles);
  report({ measurement: 'memory', cycles, before: await after(20_000), after: await after(cycles) });
}

for (const name of chosen.length > 0 ? chosen : Object.keys(measurements)) await measurements[name]();
await redis.close();
