// The conformance suite's runner for JavaScript. docs/conformance.md has the protocol.

import { isUtf8 } from 'node:buffer';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import * as redlock from '../../../../bindings/js/src/index.js';

/** @import * as api from '../../../../bindings/js/src/api.js' */
/** @typedef {Record<string, string | number | Buffer | null | undefined>} Fields */
/** @typedef {Record<string, any>} Options the arguments of a command, as the API names them */

class Unsupported extends Error {}
class Cancelled extends Error {}

const STATUSES = /** @type {const} */ ([
  [redlock.BusyError, 'busy'],
  [redlock.LostError, 'lost'],
  [redlock.UnavailableError, 'unavailable'],
  [redlock.InvalidError, 'invalid'],
  [redlock.InternalError, 'internal'],
  [Cancelled, 'cancelled'],
  [Unsupported, 'unsupported'],
]);

/** @type {api.Redlock} */
let client;
/** @type {api.Lock[]} */
const locks = [];
/** @type {api.Event[]} */
const events = [];
let cancellation = new AbortController();

/**
 * @param {string} first
 * @param {Fields | void} fields
 */
function put(first, fields) {
  const escape = (/** @type {Fields[string]} */ value) =>
    (Buffer.isBuffer(value) ? value : Buffer.from(String(value ?? ''))).toString('hex').replace(/../g, '%$&');
  console.log([first, ...Object.entries(fields ?? {}).map(([key, value]) => `${key}=${escape(value)}`)].join(' '));
}

/**
 * A string where a user would pass one.
 * @param {string} escaped
 */
function unescape(escaped) {
  const bytes = Buffer.from(escaped.replace(/%(..)/g, (_, hex) => String.fromCharCode(parseInt(hex, 16))), 'latin1');
  return isUtf8(bytes) ? bytes.toString() : bytes;
}

/** @param {string[]} words */
function parse(words) {
  /** @type {Options} */
  const options = {};
  for (const word of words) {
    const [key, escaped] = word.split('=');
    const name = key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    const value = unescape(escaped);
    if (['url', 'name', 'prefix', 'token', 'owner', 'label', 'host'].includes(key)) options[name] = value;
    else if (['renew', 'fence', 'shared', 'flexible_limit', 'foreign'].includes(key)) options[name] = true;
    else if (['ttl', 'max_hold', 'at_least', 'limit', 'permits', 'pid'].includes(key)) options[name] = Number(value);
    else if (key === 'wait') options.wait = value === 'forever' ? Infinity : Number(value);
    else if (key === 'also') (options.also ??= []).push(value);
    else if (key === 'lock') options.lock = locks[Number(value)];
    else if (key === 'cancellable') options.signal = (cancellation = new AbortController()).signal;
    else throw new Unsupported();
  }
  return options;
}

/** @param {api.Lock} lock */
function describe({ name, token, fence, remaining, kind, keys = [] }) {
  for (const key of keys) put('key', { ...key });
  return { name, token, fence, remaining, kind };
}

/** @param {api.Lock | null} lock */
function keep(lock) {
  if (!lock) throw new redlock.BusyError();
  return { ...describe(lock), lock: locks.push(lock) - 1 };
}

/** @param {api.Info} info */
function summary({ name, kind, ttl, limit, permits, waiters }) {
  return { name, kind, ttl, limit, permits, waiters };
}

/** @type {Record<string, (options: Options) => Promise<Fields | void>>} */
const CLIENT_COMMANDS = {
  open: async ({ url }) => void (client = await redlock.Redlock.open(url)),
  acquire: async ({ name, ttl, ...options }) => keep(await client.acquire(name, { ttl, ...options })),
  async adopt({ name, token, ...options }) {
    if (options.signal) throw new Unsupported();
    return keep(await client.adopt(name, token, options));
  },
  async inspect({ name }) {
    const info = await client.inspect(name);
    for (const holder of info.holders) put('holder', { ...holder });
    for (const waiter of info.queue) put('waiter', { ...waiter });
    return summary(info);
  },
  async list({ prefix, foreign }) {
    for await (const info of client.list(prefix, { foreign })) put('found', summary(info));
  },
  async force({ name, foreign, host, pid }) {
    return { freed: Number(await client.forceRelease(name, { foreign, holder: host && { host, pid } })) };
  },
  counters: async () => ({ ...client.counters() }),
  observe: async () => void client.observe((event) => events.push(event)),
  events: async () => events.splice(0).forEach((event) => put('event', { ...event })),
};

/** @type {Record<string, (lock: api.Lock, options: Options) => Promise<Fields | void>>} */
const LOCK_COMMANDS = {
  describe: async (lock) => describe(lock),
  async valid(lock) {
    if (!lock.valid) throw lock.signal.reason ?? new redlock.LostError();
  },
  check: (lock) => lock.check(),
  extend: (lock, { ttl }) => lock.extend(ttl),
  async watch({ signal }) {
    if (!signal.aborted) await once(signal, 'abort');
    throw signal.reason;
  },
  async upgrade(lock, options) {
    if (!(await lock.upgrade(options))) throw new redlock.BusyError();
  },
  downgrade: (lock) => lock.downgrade(),
  detach: async (lock) => lock.detach(),
  release: (lock) => lock.release(),
};

/** @param {string} line */
function obey(line) {
  const [verb, ...words] = line.split(' ');
  const { lock, ...options } = parse(words);
  if (!Object.hasOwn(lock ? LOCK_COMMANDS : CLIENT_COMMANDS, verb)) throw new Unsupported();
  return lock ? LOCK_COMMANDS[verb](lock, options) : CLIENT_COMMANDS[verb](options);
}

process.on('SIGUSR2', () => cancellation.abort(new Cancelled()));
for await (const line of createInterface({ input: process.stdin })) {
  try {
    put('ok', await obey(line));
  } catch (error) {
    const status = STATUSES.find(([kind]) => error instanceof kind)?.[1];
    if (!status) throw error;
    put(status, { message: /** @type {Error} */ (error).message });
  }
}
