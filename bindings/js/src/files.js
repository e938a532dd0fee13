// Reads the files that a URL names, off the event loop: their mount may hang.

import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { getSystemErrorMap } from 'node:util';

/**
 * A read that hangs keeps one of Node's four threads for files and names, so later
 * callers share it.
 * @type {Map<string, Promise<Buffer>>}
 */
const reading = new Map();

/**
 * @param {string} path
 * @param {number} limit no more bytes than this are read
 */
export async function readUpTo(path, limit = Infinity) {
  const key = `${limit} ${path}`;
  const read = reading.get(key) ?? buffer(createReadStream(path, { end: limit - 1 })).finally(() => reading.delete(key));
  reading.set(key, read);
  return read;
}

/**
 * Node's own message has the path, and that may be a password in the wrong place.
 * @param {NodeJS.ErrnoException} error
 */
export function whyUnread({ errno = 0, code }) {
  return getSystemErrorMap().get(errno)?.[1] ?? String(code);
}
