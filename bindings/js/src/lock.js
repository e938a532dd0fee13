// The handle of an acquired lock. api.d.cts documents it.

import { checkOptions, millis, optionalMillis, optionalSignal } from './arguments.js';
import { BusyError, LostError } from './errors.cjs';
import { KINDS, readKeys } from './info.js';

/** @import * as api from './api.js' */
/** @import { Engine } from './engine.js' */
/** @import { Exports, Put } from './module.js' */

/**
 * A lock's state in the module. It must not refer to the handle.
 * @typedef {object} Hold
 * @property {Engine} engine
 * @property {number} id
 * @property {boolean} lingers it has work to do even without a handle
 */

/**
 * Frees the memory of handles that were never released. A collection may come in
 * the middle of the guarded work, so it neither releases a lock nor ends its renewal.
 * @type {FinalizationRegistry<Hold>}
 */
const unreleased = new FinalizationRegistry(({ engine, id, lingers }) => {
  const free = () =>
    engine.enter((wasm) => {
      wasm.detach(id);
      wasm.forget(id);
    });
  if (lingers) engine.watch(id, free);
  else free();
});

/** @implements {api.Lock} */
export class Lock {
  #hold;
  #name;
  #token;
  #fence;
  /** @type {'held' | 'releasing' | 'freed'} */
  #phase = 'held';
  #detached = false;
  /** @type {AbortController | undefined} */
  #controller;
  /**
   * What the release found, if the lock had not lasted.
   * @type {Error | undefined}
   */
  #loss;
  /**
   * What the module said just before it forgot the hold.
   * @type {{ keys: Put, kind: 'exclusive' | 'shared' } | undefined}
   */
  #last;

  /**
   * @param {Hold} hold
   * @param {string | Buffer} name
   * @param {string | Buffer} token
   * @param {number} fence
   */
  constructor(hold, name, token, fence) {
    this.#hold = hold;
    this.#name = name;
    this.#token = token;
    this.#fence = fence || undefined;
    unreleased.register(this, hold, hold);
  }

  get name() {
    return this.#name;
  }

  get token() {
    return this.#token;
  }

  get fence() {
    return this.#fence;
  }

  get keys() {
    return readKeys(this.#last?.keys ?? this.#askKeys());
  }

  get kind() {
    return this.#last?.kind ?? this.#askKind();
  }

  get remaining() {
    const { engine, id } = this.#hold;
    return (this.#phase === 'held' && engine.enter((wasm) => wasm.remaining(id))) || 0;
  }

  get valid() {
    return this.remaining > 0;
  }

  /** Made on demand, since a lock that nobody watches needs no timer. */
  get signal() {
    if (!this.#controller) {
      const controller = (this.#controller = new AbortController());
      if (this.#loss) controller.abort(this.#loss);
      if (this.#phase === 'held') {
        this.#hold.lingers = true;
        this.#hold.engine.watch(this.#hold.id, (error) => controller.abort(error));
      }
    }
    return this.#controller.signal;
  }

  async check() {
    await this.#call((wasm) => wasm.check(this.#hold.id));
  }

  /** @param {number} ttl */
  async extend(ttl) {
    millis('ttl', ttl);
    await this.#call((wasm) => wasm.extend(this.#hold.id, ttl));
  }

  /** @type {api.Lock['upgrade']} */
  async upgrade(options = {}) {
    checkOptions('upgrade', options, ['wait', 'signal']);
    const wait = optionalMillis('wait', options.wait);
    try {
      const fence = await this.#call((wasm) => wasm.upgrade(this.#hold.id, wait), optionalSignal(options.signal));
      this.#fence = fence || undefined;
      return true;
    } catch (error) {
      if (error instanceof BusyError) return false;
      throw error;
    }
  }

  async downgrade() {
    await this.#call((wasm) => wasm.downgrade(this.#hold.id));
  }

  async release() {
    if (this.#phase !== 'freed') {
      const { engine, id } = this.#hold;
      this.#phase = 'releasing';
      this.#hold.lingers = false;
      try {
        const released = this.#call((wasm) => wasm.release(id));
        engine.unwatch(id);
        await released;
      } catch (error) {
        if (!(error instanceof LostError)) throw error;
        this.#loss = error;
      }
      // Of two releases at once, the second finds the hold forgotten.
      this.#last ??= { keys: this.#askKeys(), kind: this.#askKind() };
      this.#phase = 'freed';
      unreleased.unregister(this.#hold);
      engine.enter((wasm) => wasm.forget(id));
      if (engine.closed) await engine.close();
      else if (engine.releasing) await engine.written();
    }
    if (this.#loss) {
      this.#controller?.abort(this.#loss);
      throw this.#loss;
    }
  }

  detach() {
    if (this.#phase !== 'held') return;
    this.#detached = true;
    this.#hold.engine.enter((wasm) => wasm.detach(this.#hold.id));
  }

  async [Symbol.asyncDispose]() {
    if (!this.#detached) await this.release();
  }

  #askKeys() {
    const { engine, id } = this.#hold;
    engine.enter((wasm) => wasm.keys(id));
    return engine.instance.take();
  }

  /** If the module has crashed, it gives the weaker of the two. */
  #askKind() {
    const { engine, id } = this.#hold;
    return KINDS[engine.enter((wasm) => wasm.kind(id)) ?? 0] === 'exclusive' ? 'exclusive' : 'shared';
  }

  /**
   * @param {(wasm: Exports) => number} action
   * @param {AbortSignal} [signal]
   * @returns {Promise<number>}
   */
  #call(action, signal) {
    const { engine } = this.#hold;
    return engine.cancellable(signal, (resolve, reject) => {
      if (this.#phase === 'freed') throw this.#loss ?? new LostError('the lock is not held: it was released');
      return engine.start({ resolve: (_, number) => resolve(number), reject, ofLock: true }, action);
    });
  }
}
