// Under Jest, Node's own errors are not instances of the Error that this code sees.

import { types } from 'node:util';

/**
 * @param {unknown} value
 * @returns {value is Error}
 */
export function isError(value) {
  return value instanceof Error || (typeof value === 'object' && types.isNativeError(value));
}

/**
 * A client of the user's whose every address refuses to connect gives an error that has only parts.
 * @param {unknown} thrown
 * @returns {string}
 */
export function messageOf(thrown) {
  if (!isError(thrown)) return String(thrown);
  return thrown.message || (/** @type {AggregateError} */ (thrown).errors ?? []).map(messageOf).join(', ');
}
