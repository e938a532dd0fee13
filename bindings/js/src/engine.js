// Drives one instance of the module: its calls and its one timer.

import { clearTimeout, now, setImmediate, setTimeout } from './clock.js';
import { BusyError, InternalError, InvalidError, LostError, UnavailableError } from './errors.cjs';
import { sharedListener } from './listeners.js';
import { Instance } from './module.js';
import { messageOf } from './thrown.js';

/** @import { Reply } from './api.js' */
/** @import { Exports, Imports, Put } from './module.js' */
/** @import { Observer } from './observer.js' */

/**
 * Its functions are called from inside the module, so they must run none of the user's code.
 * @typedef {object} Call
 * @property {(put: Put, number: number, id: number) => void} resolve
 * @property {(error: unknown) => void} reject
 * @property {boolean} [ofLock] it goes on after `close`
 */

/**
 * How the module reaches Redis.
 * @typedef {object} Transport
 * @property {Imports} imports
 * @property {() => void | Promise<void>} open opens the module's client
 * @property {() => Promise<unknown>} [written] settles once all that was written has left the process
 * @property {() => void} hangUp closes the connections that it has opened
 */

/** By status, from 1. */
const ERRORS = [BusyError, LostError, UnavailableError, InvalidError, InternalError];
/** Node's timers do not count suspend, so the clock is read at least this often. */
const LONGEST_SLEEP = 1000;
/** The longest that closing waits for clean-ups. */
const MAX_SETTLE = 500;
const CLOSED = 'this Redlock is closed; open a new one';
/** @type {readonly Reply[]} */
const NOTHING = [];
/** Its `then` queues a microtask, in a way that fake timers leave alone. */
const SOON = Promise.resolve();

const onAbort = sharedListener((/** @type {AbortSignal} */ signal, listener) => {
  signal.addEventListener('abort', listener);
  return () => signal.removeEventListener('abort', listener);
});

export class Engine {
  instance;
  closed = false;
  /** @type {Map<number | undefined, Observer>} */
  observers = new Map();
  #transport;
  /** @type {Map<number, Call>} */
  #calls = new Map();
  /** @type {Map<number, ((error: Error) => void)[]>} */
  #watchers = new Map();
  /**
   * What the imports asked for. It may run the user's code, which may call the
   * module, so it waits until the module has returned.
   * @type {(() => void)[]}
   */
  #chores = [];
  #doingChores = false;
  #runQueued = false;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #timerDue = Infinity;
  /** @type {Error | undefined} */
  #crash;

  /**
   * @param {WebAssembly.Module} module
   * @param {(engine: Engine) => Transport} transport
   */
  constructor(module, transport) {
    this.#transport = transport(this);
    this.instance = new Instance(module, {
      ...this.#transport.imports,
      done: (id, status, number) => this.#finish(id, status, number),
      event: (id, kind, duration, missed) => {
        const put = this.instance.take();
        return Number(this.observers.get(id)?.offer(put, kind, duration, missed) ?? -1);
      },
      lost: this.later(([reason], hold) => this.#tell(hold, new LostError(String(reason)))),
    });
  }

  open() {
    return this.#transport.open();
  }

  /**
   * Makes an import that acts once the module has returned.
   * @param {(put: Put, a: number, b: number, c: number) => void} chore
   * @returns {Imports[string]}
   */
  later(chore) {
    return (a, b, c) => {
      const put = this.instance.take();
      this.#chores.push(() => chore(put, a, b, c));
    };
  }

  /**
   * Calls an export that only looks, or that gives the module work for its next run.
   * @template T
   * @param {(wasm: Exports) => T} action
   * @param {readonly Reply[]} values pushed for it
   * @returns {T | undefined} undefined once the module has crashed
   */
  enter(action, values = NOTHING) {
    // One run serves all that are ready in this turn, and sends their requests together.
    if (!this.#runQueued) SOON.then(this.#runSoon);
    this.#runQueued = true;
    return this.#invoke(action, values);
  }

  /**
   * Calls an export that returns a status, and gives what it put.
   * @param {(wasm: Exports) => number} action
   * @param {readonly Reply[]} [values]
   */
  demand(action, values) {
    const status = this.enter(action, values);
    const put = this.instance.take();
    if (status !== 0) throw this.#crash ?? new ERRORS[Number(status) - 1](String(put));
    return put;
  }

  /**
   * Starts a call, and gives its id.
   * @param {Call} call
   * @param {(wasm: Exports) => number} action
   * @param {readonly Reply[]} [values]
   */
  start(call, action, values) {
    const id = this.closed && !call.ofLock ? undefined : this.enter(action, values);
    if (id) this.#calls.set(id, call);
    else call.reject(this.#crash ?? new InvalidError(CLOSED));
    return id ?? 0;
  }

  /**
   * Lets `signal` cancel the call that `begin` starts.
   * @template T
   * @param {AbortSignal | undefined} signal
   * @param {(resolve: (value: T) => void, reject: (error: unknown) => void) => number} begin
   * @returns {Promise<T>}
   */
  cancellable(signal, begin) {
    signal?.throwIfAborted();
    let call = 0;
    /** @type {Promise<T>} */
    const result = new Promise((resolve, reject) => void (call = begin(resolve, reject)));
    return signal ? result.finally(onAbort(signal, () => this.cancel(call, signal.reason))) : result;
  }

  /**
   * Does nothing if the call has ended: a success is final, so it must reach the caller.
   * @param {number} id
   * @param {unknown} reason
   */
  cancel(id, reason) {
    const call = this.#calls.get(id);
    if (!call) return;
    this.#calls.delete(id);
    this.enter((wasm) => wasm.cancel(id));
    call.reject(reason);
  }

  /**
   * Calls `watcher` once, when the hold is lost: at once if it is already.
   * @param {number} hold
   * @param {(error: Error) => void} watcher
   */
  watch(hold, watcher) {
    const watchers = this.#watchers.get(hold);
    if (this.#crash) watcher(this.#crashedLoss());
    else if (watchers) watchers.push(watcher);
    else {
      this.#watchers.set(hold, [watcher]);
      this.enter((wasm) => wasm.watch(hold));
      this.#doChores();
    }
  }

  /** @param {number} hold */
  unwatch(hold) {
    this.#watchers.delete(hold);
  }

  /** A lock that outlives it connects again, so its release repeats it. */
  async close() {
    this.closed = true;
    for (const [id, call] of this.#calls) if (!call.ofLock) this.cancel(id, new InvalidError(CLOSED));
    const deadline = now() + MAX_SETTLE;
    await SOON;
    while (this.releasing || (this.#invoke((wasm) => wasm.is_tidying()) && now() < deadline)) {
      await new Promise((resolve) => setTimeout(resolve, 1));
    }
    this.#transport.hangUp();
  }

  /** Whether a call is under way. */
  get busy() {
    return this.#calls.size > 0;
  }

  /** Whether a release has returned that Redis has yet to answer. */
  get releasing() {
    return Boolean(this.#invoke((wasm) => wasm.is_releasing()));
  }

  written() {
    return this.#transport.written?.();
  }

  /**
   * The one way into the module.
   * @template T
   * @param {(wasm: Exports) => T} action
   * @param {readonly Reply[]} values
   */
  #invoke(action, values = NOTHING) {
    if (this.#crash) return undefined;
    const { instance } = this;
    try {
      instance.time = NaN;
      for (const value of values) instance.push(value);
      return action(instance.exports);
    } catch (cause) {
      return void this.#fail(cause);
    }
  }

  #runSoon = () => {
    this.#runQueued = false;
    this.#run((wasm) => wasm.run_before_reading());
  };

  /** @param {(wasm: Exports) => number} action */
  #run(action) {
    const due = this.#invoke(action) ?? Infinity;
    if (due < this.#timerDue) this.#wakeAt(due);
    // Calls and releases keep the process alive; renewals, clean-ups and connections do not.
    if (this.busy || this.releasing) this.#timer?.ref();
    else this.#timer?.unref();
    this.#doChores();
  }

  /** Only the outermost caller does them, or the stack would grow with each chore that comes here. */
  #doChores() {
    if (this.#doingChores) return;
    this.#doingChores = true;
    try {
      for (let chore; (chore = this.#chores.shift()); ) chore();
    } finally {
      this.#doingChores = false;
    }
  }

  /**
   * A timer that is already set for sooner stays: an early run does nothing.
   * @param {number} due
   */
  #wakeAt(due) {
    clearTimeout(this.#timer);
    const start = now();
    const delay = Math.min(Math.max(Math.ceil(due - start), 1), LONGEST_SLEEP);
    this.#timerDue = Math.min(due, start + delay);
    this.#timer = setTimeout(() => {
      this.#run((wasm) => wasm.run_before_reading());
      // By then, replies that came while the event loop was blocked have been read.
      setImmediate(() => {
        this.#timerDue = Infinity;
        this.#run((wasm) => wasm.run());
      });
    }, delay);
  }

  /**
   * @param {number} id
   * @param {number} status
   * @param {number} number
   */
  #finish(id, status, number) {
    const put = this.instance.take();
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    if (status === 0) call?.resolve(put, number, id);
    else call?.reject(new ERRORS[status - 1](String(put)));
  }

  /**
   * @param {number} hold
   * @param {Error} error
   */
  #tell(hold, error) {
    const watchers = this.#watchers.get(hold);
    this.#watchers.delete(hold);
    watchers?.forEach((watcher) => watcher(error));
  }

  #crashedLoss() {
    return new LostError('the lock is not held: the lock module crashed', { cause: this.#crash });
  }

  /**
   * After a trap nothing in the module can be trusted, so its locks count as lost.
   * @param {unknown} cause
   */
  #fail(cause) {
    this.#crash = new InternalError(`the lock module crashed (${messageOf(cause)}); open a new Redlock`, { cause });
    this.#chores.length = 0;
    clearTimeout(this.#timer);
    for (const id of this.#calls.keys()) this.cancel(id, this.#crash);
    this.#transport.hangUp();
    for (const hold of this.#watchers.keys()) this.#tell(hold, this.#crashedLoss());
  }
}
