// The client. api.d.ts documents it.

import { setTimeout as sleep } from 'node:timers/promises';
import { bytes, checkOptions, flag, millis, optionalBytes, optionalCount, optionalMillis, wrongType } from './arguments.js';
import { now } from './clock.js';
import { Engine } from './engine.js';
import { BusyError, InternalError, InvalidError, UnavailableError, messageOf } from './errors.js';
import { sharedListener } from './listeners.js';
import { Lock } from './lock.js';
import { compile } from './module.js';
import { toConnection } from './node-redis.js';

/** @import * as api from './api.js' */
/** @import { Exports } from './module.js' */

const SETTINGS = ['prefix', 'timeout', 'restartGuard'];
const ADOPT_OPTIONS = ['renew', 'maxHold'];
const ACQUIRE_OPTIONS = ['ttl', 'wait', 'signal', ...ADOPT_OPTIONS, 'fence', 'shared', 'limit', 'token', 'owner', 'also'];
const RENEW = 1;
const FENCE = 2;
const SHARED = 4;
/** The longest that closing waits for clean-ups. */
const MAX_SETTLE = 500;
const CLOSED = 'this Redlock is closed; open a new one';

const onAbort = sharedListener((/** @type {AbortSignal} */ signal, listener) => {
  signal.addEventListener('abort', listener);
  return () => signal.removeEventListener('abort', listener);
});

/** @param {unknown} error */
function nullIfBusy(error) {
  if (error instanceof BusyError) return null;
  throw error;
}

/** @implements {api.Redlock} */
export class Redlock {
  #engine;
  /**
   * The acquires and adoptions that are under way.
   * @type {Set<number>}
   */
  #pending = new Set();
  #closed = false;

  /** @param {Engine} engine */
  constructor(engine) {
    if (!(engine instanceof Engine)) throw new InvalidError('use `await Redlock.open(redis)`, not `new`');
    this.#engine = engine;
  }

  /** @type {typeof api.Redlock.open} */
  static async open(redis, settings = {}) {
    checkOptions('open', settings, SETTINGS);
    const checked = {
      prefix: optionalBytes('prefix', settings.prefix),
      timeout: optionalMillis('timeout', settings.timeout),
      restartGuard: optionalMillis('restartGuard', settings.restartGuard),
    };
    const clients = Array.isArray(redis) ? redis : [redis];
    const connections = Array.from(clients, toConnection);
    if (new Set(clients).size < clients.length) {
      throw new InvalidError('the quorum has one client twice; give one for each independent server');
    }
    const module = await compile().catch((cause) => {
      throw new InternalError(`cannot load redlock.wasm, which \`make wasm\` builds: ${messageOf(cause)}`, { cause });
    });
    return new Redlock(new Engine(module, connections, checked));
  }

  /** @type {api.Redlock['acquire']} */
  acquire(name, options) {
    return this.#acquire(name, options).catch(nullIfBusy);
  }

  /**
   * @template T
   * @param {api.Bytes} name
   * @param {api.AcquireOptions} options
   * @param {(lock: api.Lock) => T} work
   * @returns {Promise<Awaited<T>>}
   */
  async synchronized(name, options, work) {
    if (typeof work !== 'function') throw wrongType('the third argument of synchronized', 'a function', work);
    const lock = await this.#acquire(name, options);
    let result;
    try {
      result = await work(lock);
    } catch (error) {
      // The work's failure says more than the release's.
      await lock[Symbol.asyncDispose]().catch(() => {});
      throw error;
    }
    await lock[Symbol.asyncDispose]().catch((error) => {
      // The lease covered the work, and the module retries the release.
      if (!(error instanceof UnavailableError)) throw error;
    });
    return result;
  }

  /** @type {api.Redlock['adopt']} */
  async adopt(name, token, options = {}) {
    checkOptions('adopt', options, ADOPT_OPTIONS);
    const values = [bytes('the name', name), bytes('the token', token)];
    const flags = flag('renew', options.renew, RENEW);
    const maxHold = optionalMillis('maxHold', options.maxHold);
    return this.#obtain(values[0], options, (wasm) => wasm.adopt(flags, maxHold), values);
  }

  counters() {
    const read = (/** @type {number} */ which) => this.#engine.enter((wasm) => wasm.counter(which)) ?? NaN;
    return { acquired: read(0), busy: read(1), lost: read(2), renewed: read(3), errors: read(4), waited: read(5) };
  }

  async close() {
    this.#closed = true;
    for (const id of this.#pending) this.#engine.cancel(id, new InvalidError(CLOSED));
    this.#engine.closeSubscriptions();
    const deadline = now() + MAX_SETTLE;
    while (this.#engine.enter((wasm) => wasm.is_tidying()) && now() < deadline) await sleep(1);
  }

  /**
   * @param {api.Bytes} name
   * @param {api.AcquireOptions} options
   */
  async #acquire(name, options) {
    checkOptions('acquire', options, ACQUIRE_OPTIONS);
    const { also = [], signal } = options;
    if (!Array.isArray(also)) throw wrongType('also', 'an array of names', also);
    if (signal !== undefined && !(signal instanceof AbortSignal)) throw wrongType('signal', 'an AbortSignal', signal);
    const first = bytes('the name', name);
    const values = [first, optionalBytes('token', options.token), optionalBytes('owner', options.owner)];
    for (const other of also) values.push(bytes('each name in also', other));
    const ttl = millis('ttl', options.ttl);
    const wait = optionalMillis('wait', options.wait);
    const maxHold = optionalMillis('maxHold', options.maxHold);
    const limit = optionalCount('limit', options.limit);
    const flags =
      flag('renew', options.renew, RENEW) | flag('fence', options.fence, FENCE) | flag('shared', options.shared, SHARED);
    return this.#obtain(first, options, (wasm) => wasm.acquire(ttl, wait, flags, maxHold, limit, also.length), values);
  }

  /**
   * Runs a call that gives a lock.
   * @param {string | Buffer} name
   * @param {Partial<api.AcquireOptions>} options
   * @param {(wasm: Exports) => number} action
   * @param {api.Reply[]} values
   * @returns {Promise<Lock>}
   */
  async #obtain(name, { signal, renew, maxHold, owner }, action, values) {
    if (this.#closed) throw new InvalidError(CLOSED);
    signal?.throwIfAborted();
    const engine = this.#engine;
    const lingers = Boolean(renew) || maxHold !== undefined || owner !== undefined;
    let call = 0;
    const stopListening = signal && onAbort(signal, () => engine.cancel(call, signal.reason));
    try {
      return await new Promise((resolve, reject) => {
        call = engine.start(
          { resolve: (id, token, fence) => resolve(new Lock({ engine, id, lingers }, name, token, fence)), reject },
          action,
          values,
        );
        this.#pending.add(call);
        // Starting may have run a listener for another lock's loss, before this call had its id.
        if (signal?.aborted) engine.cancel(call, signal.reason);
        if (this.#closed) engine.cancel(call, new InvalidError(CLOSED));
      });
    } finally {
      this.#pending.delete(call);
      stopListening?.();
    }
  }
}
