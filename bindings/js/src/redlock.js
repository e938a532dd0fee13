// The client. api.d.cts documents it.

import { bytes, checkOptions, count, flag, millis, optionalBytes, optionalMillis, optionalSignal, toKeep, wrongType } from './arguments.js';
import { Borrowed } from './borrowed.js';
import { Engine } from './engine.js';
import { BusyError, InternalError, InvalidError, UnavailableError } from './errors.cjs';
import { readInfos } from './info.js';
import { Lock } from './lock.js';
import { compile } from './module.js';
import { toConnection } from './node-redis.js';
import { Observer } from './observer.js';
import { CHOICES, readChoices } from './options.js';
import { sizedBytes } from './size.js';
import { Sockets } from './sockets.js';
import { messageOf } from './thrown.js';

/** @import * as api from './api.js' */
/** @import { Exports, Put } from './module.js' */

const SETTINGS = ['prefix', 'timeout', 'restartGuard'];
const ADOPT_OPTIONS = ['renew', 'maxHold'];
const ACQUIRE_OPTIONS = ['ttl', 'wait', 'signal', ...CHOICES];

/**
 * @param {string} url
 * @param {api.Settings} settings
 */
function byUrl(url, settings) {
  const misplaced = Object.entries(settings).some(([name, value]) => SETTINGS.includes(name) && value !== undefined);
  if (misplaced) throw new InvalidError('a URL has its own settings, as in ?prefix=app:&timeout=2s&restart_guard=30s');
  return (/** @type {Engine} */ engine) => new Sockets(engine, url);
}

/**
 * @param {unknown[]} clients
 * @param {api.Settings} settings
 */
function onClients(clients, settings) {
  const checked = {
    prefix: optionalBytes('prefix', settings.prefix),
    timeout: optionalMillis('timeout', settings.timeout),
    restartGuard: optionalMillis('restartGuard', settings.restartGuard),
  };
  const connections = Array.from(clients, (client) => toConnection(client, checked.prefix));
  if (new Set(clients).size < clients.length) {
    throw new InvalidError('the quorum has one client twice; give one for each independent server');
  }
  return (/** @type {Engine} */ engine) => new Borrowed(engine, connections, checked);
}

/** @implements {api.Redlock} */
export class Redlock {
  #engine;

  /** @param {Engine} engine */
  constructor(engine) {
    if (!(engine instanceof Engine)) throw new InvalidError('use `await Redlock.open(url)`, not `new`');
    this.#engine = engine;
  }

  /**
   * @param {string | URL | api.Redis | readonly api.Redis[]} redis
   * @param {api.Settings} settings
   */
  static async open(redis, settings = {}) {
    checkOptions('open', settings, SETTINGS);
    const isUrl = typeof redis === 'string' || redis instanceof URL;
    const transport = isUrl ? byUrl(String(redis), settings) : onClients(Array.isArray(redis) ? redis : [redis], settings);
    const module = await compile().catch((cause) => {
      throw new InternalError(`cannot load the WebAssembly module: ${messageOf(cause)}`, { cause });
    });
    const engine = new Engine(module, transport);
    await engine.open();
    return new Redlock(engine);
  }

  /** @type {api.Redlock['acquire']} */
  async acquire(name, options) {
    try {
      return await this.#acquire(name, options);
    } catch (error) {
      if (error instanceof BusyError) return null;
      throw error;
    }
  }

  /** @type {api.Redlock['acquireOrThrow']} */
  async acquireOrThrow(name, options) {
    return this.#acquire(name, options);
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
    const values = [sizedBytes(this.#engine, 'name', name), sizedBytes(this.#engine, 'token', token)];
    return this.#obtain(values[0], options, (wasm) => wasm.adopt(), values);
  }

  /** @type {api.Redlock['inspect']} */
  async inspect(name) {
    const [put] = await this.#call((wasm) => wasm.inspect(), [sizedBytes(this.#engine, 'name', name)]);
    return readInfos(put, 1)[0];
  }

  /** @type {api.Redlock['list']} */
  async *list(prefix = '', options = {}) {
    checkOptions('list', options, ['foreign']);
    const foreign = flag('foreign', options.foreign);
    const list = this.#engine.enter((wasm) => wasm.list_new(foreign), [bytes('the prefix', prefix)]) ?? 0;
    try {
      for (;;) {
        const [put, found] = await this.#call((wasm) => wasm.list_next(list));
        if (found < 0) return;
        yield* readInfos(put, found);
      }
    } finally {
      this.#engine.enter((wasm) => wasm.list_free(list));
    }
  }

  /** @type {api.Redlock['forceRelease']} */
  async forceRelease(name, options = {}) {
    checkOptions('forceRelease', options, ['foreign', 'holder']);
    const { holder } = options;
    const foreign = flag('foreign', options.foreign);
    const values = [sizedBytes(this.#engine, 'name', name)];
    let pid = NaN;
    if (holder !== undefined) {
      if (foreign) throw new InvalidError('a foreign key has no holder to name');
      pid = count("the holder's pid", holder?.pid);
      if (pid !== pid >>> 0) throw new InvalidError(`no holder has the pid ${pid}`);
      values.push(bytes("the holder's host", holder.host));
    }
    const [, freed] = await this.#call((wasm) => wasm.force_release(foreign, pid), values);
    return freed === 1;
  }

  /** @type {api.Redlock['observe']} */
  observe(listener) {
    if (typeof listener !== 'function') throw wrongType('the observer', 'a function', listener);
    const id = this.#engine.enter((wasm) => wasm.observe());
    this.#engine.observers.set(id, new Observer(listener));
    return () => void this.#engine.observers.delete(id);
  }

  counters() {
    const read = (/** @type {number} */ which) => this.#engine.enter((wasm) => wasm.counter(which)) ?? NaN;
    return { acquired: read(0), busy: read(1), lost: read(2), renewed: read(3), errors: read(4), waited: read(5) };
  }

  close() {
    return this.#engine.close();
  }

  /**
   * @param {(wasm: Exports) => number} action
   * @param {api.Reply[]} [values]
   * @returns {Promise<[Put, number]>}
   */
  #call(action, values) {
    return new Promise((resolve, reject) => {
      this.#engine.start({ resolve: (put, number) => resolve([put, number]), reject }, action, values);
    });
  }

  /**
   * @param {api.Bytes} name
   * @param {api.AcquireOptions} options
   */
  #acquire(name, options) {
    checkOptions('acquire', options, ACQUIRE_OPTIONS);
    const first = sizedBytes(this.#engine, 'name', name);
    const ttl = millis('ttl', options.ttl);
    const wait = optionalMillis('wait', options.wait);
    return this.#obtain(first, options, (wasm) => wasm.acquire(ttl, wait), [first]);
  }

  /**
   * Runs a call that gives a lock.
   * @param {api.Bytes} given the name
   * @param {Partial<api.AcquireOptions>} options
   * @param {(wasm: Exports) => number} action
   * @param {api.Reply[]} values
   * @returns {Promise<Lock>}
   */
  #obtain(given, options, action, values) {
    const engine = this.#engine;
    const choices = readChoices(engine, options);
    const name = toKeep(given);
    const lingers = Boolean(options.renew) || options.maxHold !== undefined || options.owner !== undefined;
    return engine.cancellable(optionalSignal(options.signal), (resolve, reject) => {
      for (const choice of choices) engine.enter((wasm) => wasm.choose(choice.number), choice.values);
      return engine.start(
        { resolve: (put, fence, id) => resolve(new Lock({ engine, id, lingers }, name, put[0], fence)), reject },
        action,
        values,
      );
    });
  }
}
