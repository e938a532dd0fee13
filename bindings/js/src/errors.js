// api.d.ts says what each one means.

export class RedlockError extends Error {
  name = 'RedlockError';
}

export class BusyError extends RedlockError {
  name = 'BusyError';
}

export class LostError extends RedlockError {
  name = 'LostError';
}

export class UnavailableError extends RedlockError {
  name = 'UnavailableError';
}

export class InvalidError extends RedlockError {
  name = 'InvalidError';
}

export class InternalError extends RedlockError {
  name = 'InternalError';
}

export class NotSentError extends Error {
  name = 'NotSentError';
}

/** @param {unknown} thrown */
export function messageOf(thrown) {
  return thrown instanceof Error ? thrown.message : String(thrown);
}
