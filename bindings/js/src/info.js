// Reads what the module puts for an inspection, and for a lock's keys.

/** @import { Holder, Info, Key } from './api.js' */
/** @import { Put } from './module.js' */

/** @type {readonly Info['kind'][]} */
export const KINDS = ['free', 'exclusive', 'shared', 'foreign'];
/** @type {readonly Holder['state'][]} */
const STATES = ['holding', 'reserved', 'unattended', 'at-least'];

/**
 * @template T
 * @param {number} length
 * @param {() => T} read
 */
const many = (length, read) => Array.from({ length }, read);

/**
 * @param {Put} put
 * @param {number} count
 * @returns {Info[]}
 */
export function readInfos(put, count) {
  const values = put.values();
  const next = () => values.next().value;
  const known = (value = next()) => (Number.isNaN(value) ? null : value);
  const caller = () => ({ host: next(), pid: next(), label: next() || null });
  return many(count, () => ({
    name: next(),
    kind: KINDS[next()],
    ttl: known(),
    limit: known(),
    permits: next(),
    waiters: next(),
    holders: many(next(), () => ({ ...caller(), ttl: next(), held: known(), permits: next(), state: STATES[next()] })),
    queue: many(next(), () => ({ ...caller(), mode: KINDS[next()] === 'shared' ? 'shared' : 'exclusive', waited: known() })),
  }));
}

/**
 * @param {Put} put
 * @returns {Key[]}
 */
export function readKeys(put) {
  const values = put.values();
  return many(put.length / 2, () => ({ key: values.next().value, fence: values.next().value || undefined }));
}
