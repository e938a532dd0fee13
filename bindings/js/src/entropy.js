// Random bytes for tokens. Node's generator is OpenSSL's, which expands a seed in the
// process, so the copies of a restored snapshot would all give the same ones. Only what
// the kernel gives after the restore tells them apart, and so nothing is drawn ahead.

import { randomFillSync } from 'node:crypto';
import { openSync, readSync } from 'node:fs';
import { hrtime, platform } from 'node:process';

/**
 * It stays open for as long as the program runs.
 * @type {number | undefined}
 */
let device;

/** Gives a function that fills `length` bytes of `memory`, from `start`. */
export function openEntropy() {
  try {
    // On Windows, any user could make a file with this path.
    if (platform !== 'win32') device ??= openSync('/dev/urandom', 'r');
  } catch {
    // A sandbox may hide it, and Node has no other way to the kernel's generator.
  }
  const opened = device;
  return opened === undefined ? fillByClock : fillFrom(opened);
}

/**
 * @param {number} file
 * @returns {(memory: Buffer, start: number, length: number) => void}
 */
const fillFrom = (file) => (memory, start, length) => {
  // The kernel never cuts short a read of 256 bytes or fewer.
  if (readSync(file, memory, start, length, null) !== length) throw new Error('/dev/urandom gave too few bytes');
};

/**
 * Copies of a snapshot differ here unless their clocks read the same nanosecond.
 * @param {Buffer} memory
 * @param {number} start
 * @param {number} length at least 8
 */
function fillByClock(memory, start, length) {
  randomFillSync(memory, start, length);
  memory.writeBigUInt64LE(memory.readBigUInt64LE(start) ^ hrtime.bigint(), start);
}
