// Checks the types of what callers pass. The module checks the values.

import { isUtf8 } from 'node:buffer';
import { types } from 'node:util';
import { InvalidError } from './errors.cjs';

/** @import { Bytes } from './api.js' */

/**
 * Names the type alone, since the value may be a secret.
 * @param {string} what
 * @param {string} expected
 * @param {unknown} value
 */
export function wrongType(what, expected, value) {
  const type = value === null ? 'null' : Array.isArray(value) ? 'an array' : typeof value;
  return new InvalidError(`${what} must be ${expected}, not ${typeof value === 'number' ? value : type}`);
}

/**
 * @param {string} what
 * @param {unknown} options
 * @param {readonly string[]} known
 */
export function checkOptions(what, options, known) {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw wrongType(`the options of ${what}`, `an object with ${known.join(', ')}`, options);
  }
  for (const name of Object.keys(options)) {
    if (!known.includes(name)) {
      throw new InvalidError(`${what} has no option ${JSON.stringify(name)}; it has ${known.join(', ')}`);
    }
  }
}

/**
 * It copies nothing, so the value must be used before the caller's code runs again.
 * @param {string} what
 * @param {unknown} value
 * @returns {Bytes}
 */
export function bytes(what, value) {
  if (typeof value === 'object' && types.isUint8Array(value)) return value;
  if (typeof value !== 'string') throw wrongType(what, 'a string or a Uint8Array', value);
  // Encoding would turn different strings into the same bytes.
  if (!value.isWellFormed()) {
    throw new InvalidError(`${what} has half of a surrogate pair; pass whole characters or a Uint8Array`);
  }
  return value;
}

/**
 * A string if the bytes are UTF-8, and otherwise a copy of them.
 * @param {Bytes} value
 */
export function toKeep(value) {
  if (typeof value === 'string') return value;
  return isUtf8(value) ? Buffer.from(value).toString() : Buffer.from(value);
}

/**
 * @param {string} what
 * @param {Bytes | undefined} value
 */
export function optionalBytes(what, value) {
  return value === undefined ? null : toKeep(bytes(what, value));
}

/**
 * @param {string} what
 * @param {unknown} value
 */
export function millis(what, value) {
  if (typeof value === 'number' && value >= 0) return value;
  const endless = what === 'wait' ? ' (Infinity has no limit)' : '';
  throw wrongType(what, `a number of milliseconds that is not negative${endless}`, value);
}

/**
 * The module takes NaN for a number that was left out.
 * @param {string} what
 * @param {number | undefined} value
 */
export function optionalMillis(what, value) {
  return value === undefined ? NaN : millis(what, value);
}

/**
 * @param {string} what
 * @param {number} value
 */
export function count(what, value) {
  if (!Number.isInteger(value)) throw wrongType(what, 'a whole number', value);
  return value;
}

/**
 * @param {string} what
 * @param {boolean | undefined} value
 */
export function flag(what, value) {
  if (value !== undefined && typeof value !== 'boolean') throw wrongType(what, 'true or false', value);
  return value ? 1 : 0;
}

/** @param {unknown} signal */
export function optionalSignal(signal) {
  if (signal !== undefined && !(signal instanceof AbortSignal)) throw wrongType('signal', 'an AbortSignal', signal);
  return signal;
}
