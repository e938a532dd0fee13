// The options of an acquire, as the module's export `choose` takes them.

import { count, flag, millis, wrongType } from './arguments.js';
import { checkSize, sizedBytes } from './size.js';

/** @import { Reply } from './api.js' */
/** @import { Engine } from './engine.js' */
/** @import { Measure } from './size.js' */

/** @typedef {{ number: number, values: Reply[] }} Choice */
/** @typedef {(name: string, value: any, engine: Engine) => Choice[]} Reader */

/** @type {Reader} */
const switched = (name, value) => (flag(name, value) ? [{ number: 0, values: [name] }] : []);
/** @type {Reader} */
const timed = (name, value) => [{ number: millis(name, value), values: [name] }];
/** @type {Reader} */
const counted = (name, value) => [{ number: count(name, value), values: [name] }];
/** @type {(measure: Measure) => Reader} */
const sized = (measure) => (name, value, engine) => [{ number: 0, values: [sizedBytes(engine, measure, value, name), name] }];
/** @type {Reader} */
const listed = (name, value, engine) => {
  if (!Array.isArray(value)) throw wrongType(name, 'an array of names', value);
  checkSize(engine, 'names', 1 + value.length);
  const what = `each name in ${name}`;
  return Array.from(value, (item) => ({ number: 0, values: [sizedBytes(engine, 'name', item, what), name] }));
};

/** @type {Record<string, Reader>} */
const READERS = {
  renew: switched,
  maxHold: timed,
  atLeast: timed,
  label: sized('label'),
  fence: switched,
  shared: switched,
  limit: counted,
  permits: counted,
  flexibleLimit: switched,
  token: sized('token'),
  owner: sized('owner'),
  also: listed,
};

export const CHOICES = Object.keys(READERS);

/**
 * Checks them all before any is given to the module.
 * @param {Engine} engine
 * @param {Record<string, any>} options
 */
export function readChoices(engine, options) {
  /** @type {Choice[]} */
  let choices = [];
  for (const name in options) {
    if (options[name] !== undefined && Object.hasOwn(READERS, name)) {
      choices = choices.concat(READERS[name](name, options[name], engine));
    }
  }
  return choices;
}
