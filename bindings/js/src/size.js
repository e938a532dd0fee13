// Asks the module about its limits before anything is copied, since its memory never shrinks.

import { types } from 'node:util';
import { bytes } from './arguments.js';

/** @import { Engine } from './engine.js' */

/** By their numbers in src/wasm/size.rs. */
const MEASURES = { name: 0, token: 1, owner: 2, label: 3, names: 4 };

/** @typedef {keyof typeof MEASURES} Measure */

/**
 * @param {Engine} engine
 * @param {Measure} measure
 * @param {number} size
 */
export function checkSize(engine, measure, size) {
  engine.demand((wasm) => wasm.check_size(MEASURES[measure], size));
}

/**
 * As `bytes`, for a value that has a limit.
 * @param {Engine} engine
 * @param {Measure} measure
 * @param {unknown} value
 * @param {string} what
 */
export function sizedBytes(engine, measure, value, what = `the ${measure}`) {
  if (typeof value === 'string' || types.isUint8Array(value)) checkSize(engine, measure, Buffer.byteLength(value));
  return bytes(what, value);
}
