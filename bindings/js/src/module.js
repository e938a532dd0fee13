// Loads the WebAssembly module, and moves values in and out of its memory.
// src/wasm in the Rust crate describes each import and export.

import { types } from 'node:util';
import base64 from '../generated/module.cjs';
import { now } from './clock.js';
import { openEntropy } from './entropy.js';

/** @import { Reply } from './api.js' */

/**
 * @typedef {object} Exports
 * @property {WebAssembly.Memory} memory
 * @property {(length: number) => number} push_bytes
 * @property {(value: number) => void} push_integer
 * @property {() => void} push_nil
 * @property {(length: number) => void} push_array
 * @property {(pid: number) => number} open_url
 * @property {(nodes: number, timeout: number, restartGuard: number, pid: number) => number} open_client
 * @property {() => number} run
 * @property {() => number} run_before_reading
 * @property {(call: number) => void} cancel
 * @property {(which: number) => number} counter
 * @property {() => number} is_releasing
 * @property {() => number} is_tidying
 * @property {(stream: number) => void} connected
 * @property {(stream: number, length: number) => number} receive
 * @property {(stream: number, tls: boolean) => void} broken
 * @property {(read: number, succeeded: boolean) => void} file_read
 * @property {(request: number) => void} reply
 * @property {(request: number, kind: number) => void} fault
 * @property {() => void} deliver
 * @property {() => number} observe
 * @property {(what: number, size: number) => number} check_size
 * @property {(number: number) => void} choose
 * @property {(ttl: number, wait: number) => number} acquire
 * @property {() => number} adopt
 * @property {(hold: number, wait: number) => number} upgrade
 * @property {(hold: number) => number} downgrade
 * @property {(hold: number) => number} release
 * @property {(hold: number, ttl: number) => number} extend
 * @property {(hold: number) => number} check
 * @property {(hold: number) => number} remaining
 * @property {(hold: number) => number} keys
 * @property {(hold: number) => number} kind
 * @property {(hold: number) => void} watch
 * @property {(hold: number) => void} detach
 * @property {(hold: number) => void} forget
 * @property {() => number} inspect
 * @property {(foreign: number, pid: number) => number} force_release
 * @property {(foreign: number) => number} list_new
 * @property {(list: number) => number} list_next
 * @property {(list: number) => void} list_free
 */

/** @typedef {Record<string, (...numbers: number[]) => unknown>} Imports */
/** @typedef {any[]} Put strings, Buffers and numbers, in the order that src/wasm gives for each use */

/** @type {WebAssembly.Module | undefined} */
let compiled;

export async function compile() {
  return (compiled ??= await WebAssembly.compile(Buffer.from(base64, 'base64')));
}

export class Instance {
  /** @type {Exports} */
  exports;
  /**
   * The module's clock, which stands still until this is cleared. It is read before
   * any request whose lease runs from it, so an old reading only shortens that lease.
   * @type {number}
   */
  time = NaN;
  #view = Buffer.alloc(0);
  /** @type {Put} */
  #put = [];

  /**
   * @param {WebAssembly.Module} module
   * @param {Imports} imports
   */
  constructor(module, imports) {
    const fillRandom = openEntropy();
    /** @type {Imports} */
    const host = {
      // A client has streams or borrowed nodes, and never calls the other kind's imports.
      ...Object.fromEntries(WebAssembly.Module.imports(module).map(({ name }) => [name, () => {}])),
      ...imports,
      clock: () => (this.time ||= now()),
      fill_random: (start, length) => fillRandom(this.memory(), start >>> 0, length),
      put_bytes: (signed, length, isText) => {
        const memory = this.memory();
        const start = signed >>> 0;
        const end = start + length;
        this.#put.push(isText ? memory.toString(undefined, start, end) : Buffer.from(memory.subarray(start, end)));
      },
      put_number: (number) => void this.#put.push(number),
    };
    this.exports = /** @type {Exports} */ (new WebAssembly.Instance(module, { host }).exports);
  }

  /** Growing the memory empties the old view of it. */
  memory() {
    if (this.#view.length === 0) this.#view = Buffer.from(this.exports.memory.buffer);
    return this.#view;
  }

  /**
   * What no Redis would send becomes an empty array, which no request accepts as a grant.
   * @param {Reply} value
   */
  push(value) {
    const wasm = this.exports;
    if (typeof value === 'string') {
      const length = Buffer.byteLength(value);
      const start = wasm.push_bytes(length) >>> 0;
      this.memory().write(value, start, length);
    } else if (typeof value === 'number') {
      wasm.push_integer(value);
    } else if (value === null) {
      wasm.push_nil();
    } else if (types.isUint8Array(value)) {
      const start = wasm.push_bytes(value.length) >>> 0;
      this.memory().set(value, start);
    } else {
      const items = Array.isArray(value) ? value : [];
      for (const item of items) this.push(item);
      wasm.push_array(items.length);
    }
  }

  /** All that the module has put since the last time. */
  take() {
    const put = this.#put;
    this.#put = [];
    return put;
  }
}
