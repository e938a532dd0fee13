// The public API. All times are milliseconds.
// A member that a released interface gains is optional, so that test doubles keep compiling.
/// <reference types="node" />

/** Any bytes. A string stands for its UTF-8. */
export type Bytes = string | Uint8Array;

/** For a client of your own. A URL has these in it. */
export interface Settings {
  /** Goes before every name. The client's own `keyPrefix` does not. */
  prefix?: Bytes;
  /** The longest that one request takes, retries included. Default 2000. */
  timeout?: number;
  /** A server grants no lock for this long after it starts, and no ttl may be longer. */
  restartGuard?: number;
}

export interface AdoptOptions {
  /** Renews the lease in the background, a third of the way through each ttl. */
  renew?: boolean;
  /** Renews, but for no longer than this, which must be at least the ttl. */
  maxHold?: number;
}

export interface AcquireOptions extends AdoptOptions {
  /** How long the lock lasts: 10 ms to 366 days. */
  ttl: number;
  /** How long to wait in the queue. The default, 0, tries once; `Infinity` has no limit. */
  wait?: number;
  /** Cancels the acquire, which rejects with the signal's reason. A lock that is already won ignores it. */
  signal?: AbortSignal;
  /** Gives the lock a fence: a number that rises with each holder of the name. */
  fence?: boolean;
  /** Shares the lock with other shared holders, as readers do. */
  shared?: boolean;
  /** Shares the lock among at most this many holders: a semaphore. */
  limit?: number;
  /** Takes this many of a semaphore's permits, all or none: 1 to 1000, and at most its limit. */
  permits?: number;
  /** Lets the limit differ from that of the present holders. While they disagree, the lowest limit applies. */
  flexibleLimit?: boolean;
  /** Keeps the name taken for this long from the acquire, through a release or a crash. */
  atLeast?: number;
  /** Shows up to 256 bytes, and the time held, to whoever inspects the lock. */
  label?: Bytes;
  /** Stores this token instead of a random one. Exclusive holds only. */
  token?: Bytes;
  /** Allows re-entry by the same owner through the same `Redlock`. The last release frees it. */
  owner?: Bytes;
  /** More names. The acquire takes all of its names or none. */
  also?: readonly Bytes[];
}

export type UpgradeOptions = Pick<AcquireOptions, 'wait' | 'signal'>;

/** Something that happened to a client's locks. It never shows a token. */
export interface Event {
  /** `away` and `back` are Redis's. Later releases may add more. */
  kind: 'acquired' | 'busy' | 'released' | 'lost' | 'away' | 'back';
  /** Empty for `away` and `back`. */
  name: string | Buffer;
  /** Empty if the lock has none. */
  label: string | Buffer;
  /** The time waited (`acquired`, `busy`), held (`released`, `lost`) or away (`back`). */
  duration: number;
  /** Why the lock was lost or Redis is away; otherwise empty. */
  reason: string;
  /** How many events before this one were dropped, because 4096 were waiting. */
  missed: number;
}

/** Totals since `open`. */
export interface Counters {
  /** Acquires that succeeded. */
  acquired: number;
  /** Acquires that ended as busy. */
  busy: number;
  /** Names that were found lost while they should have been held. */
  lost: number;
  /** Automatic renewals that succeeded. */
  renewed: number;
  /** Acquires, releases, extensions, checks and renewals that found Redis unavailable. */
  errors: number;
  /** Time that acquires spent waiting for busy locks. */
  waited: number;
}

/** The state of a lock at one moment. It shows no token and no foreign value. */
export interface Info {
  /** Without the prefix. A `Buffer` only if it is not UTF-8. */
  name: string | Buffer;
  /** `shared` is readers or a semaphore. `foreign` is a key that this library did not write. */
  kind: 'free' | 'exclusive' | 'shared' | 'foreign';
  /** The time left; `null` if it is free or never expires. */
  ttl: number | null;
  /** A semaphore's limit. */
  limit: number | null;
  /** How many permits its shared holders have together. */
  permits: number;
  /** The length of its queue. */
  waiters: number;
  /** Empty if it is free or foreign. */
  holders: Holder[];
  /** The first 100 waiters, in order. */
  queue: Waiter[];
}

/** A process that holds a lock, or for which it is reserved. */
export interface Holder {
  host: string;
  pid: number;
  label: string | Buffer | null;
  /** The time left on its hold. */
  ttl: number;
  /** For how long it has held the lock. It is known if it gave a label. */
  held: number | null;
  /** How many of a semaphore's permits it has; otherwise 1. Only a test double lacks it. */
  permits?: number;
  /**
   * Why the name is kept for it. `reserved`: its turn has come, and it has yet to take the lock.
   * `unattended`: no process keeps the lock, as after `redlock acquire`. `at-least`: the lock is
   * over, and only `atLeast` keeps the name taken. Later releases may add more.
   * Only a test double lacks it.
   */
  state?: 'holding' | 'reserved' | 'unattended' | 'at-least';
}

/** A caller in a lock's queue. */
export interface Waiter {
  host: string;
  pid: number;
  label: string | Buffer | null;
  mode: 'exclusive' | 'shared';
  /** For how long it has waited, if that is known. Only a test double lacks it. */
  waited?: number | null;
}

/** One of a lock's names, as Redis has it. */
export interface Key {
  /** The whole key, with the prefix. A `Buffer` only if it is not UTF-8. */
  key: string | Buffer;
  /** `undefined` unless the acquire asked for one. */
  fence: number | undefined;
}

export interface ListOptions {
  /** Also lists keys with a ttl that this library did not write. */
  foreign?: boolean;
}

export interface ForceReleaseOptions {
  /** Also deletes a key that this library did not write. */
  foreign?: boolean;
  /** Frees only what this process holds, such as one of an inspection's `holders`. */
  holder?: Pick<Holder, 'host' | 'pid'>;
}

/** The way to the locks of one deployment of Redis. Open one, and share it. */
export class Redlock {
  private constructor();
  /** Checks the URL and its TLS files. It connects at the first call, and again whenever it must. */
  static open(url: string | URL): Promise<Redlock>;
  /** Uses your own client, and sends nothing yet. An array of 3 to 32 clients makes a quorum. */
  static open(redis: Redis | readonly Redis[], settings?: Settings): Promise<Redlock>;
  /** Resolves with `null` if the lock is still busy when the wait ends. */
  acquire(name: Bytes, options: AcquireOptions): Promise<Lock | null>;
  /** As `acquire`, but rejects with `BusyError`. Use it with `await using`, which would accept a `null`. */
  acquireOrThrow(name: Bytes, options: AcquireOptions): Promise<Lock>;
  /** Runs `work` under the lock. Rejects with `BusyError`, or `LostError` if it did not last. */
  synchronized<T>(name: Bytes, options: AcquireOptions, work: (lock: Lock) => T): Promise<Awaited<T>>;
  /** Takes over this one name, with no fence. Rejects with `LostError` unless `token` holds it. */
  adopt(name: Bytes, token: Bytes, options?: AdoptOptions): Promise<Lock>;
  /** What is at a name now. That may change at once, so only an acquire protects anything. */
  inspect(name: Bytes): Promise<Info>;
  /** The locks whose names start with `prefix`, in no order. As with `SCAN`, one may come twice. */
  list(prefix?: Bytes, options?: ListOptions): AsyncIterableIterator<Info>;
  /** Frees a lock whose holder may still be at work. Resolves with whether there was one. */
  forceRelease(name: Bytes, options?: ForceReleaseOptions): Promise<boolean>;
  /**
   * Passes each event to `observer`, in order and on a later turn of the event loop, until the
   * function that it returns is called. If it throws or rejects, that is a process warning.
   */
  observe(observer: (event: Event) => unknown): () => void;
  counters(): Counters;
  /**
   * Cancels its calls, waits up to 500 ms for clean-ups, and closes the connections that it opened.
   * Held locks go on working, and a Redis client of yours stays open.
   */
  close(): Promise<void>;
}

/** An acquired lock. It stays held until it is released or lost, referenced or not. */
export interface Lock {
  /** Of several names, the first. A `Buffer` only if it is not UTF-8. */
  readonly name: string | Buffer;
  /** The secret that adopts this lock. A `Buffer` only if it is not UTF-8. */
  readonly token: string | Buffer;
  /** `undefined` unless the acquire asked for one. */
  readonly fence: number | undefined;
  /** The key of each name with its present fence, sorted by key, even after a release. Only a test double lacks it. */
  readonly keys?: Key[];
  /** As upgrades and downgrades have left it, even after a release. Only a test double lacks it. */
  readonly kind?: 'exclusive' | 'shared';
  /** How long the lock may still be relied on; 0 once it is lost or released. */
  readonly remaining: number;
  /** Whether any time remains. It sends nothing. */
  readonly valid: boolean;
  /** Aborts with a `LostError` when the lock is lost, and not when it is released. */
  readonly signal: AbortSignal;
  /** Rejects with `LostError` unless the lock is valid and Redis has its token. */
  check(): Promise<void>;
  /** Makes the lock last `ttl` from now, and renewals ask for the same. It never revives one. */
  extend(ttl: number): Promise<void>;
  /**
   * Makes a share exclusive with no gap, and gives it a new fence. Resolves with `false`, and keeps
   * the share, if others are still there when the wait ends or one of them waits to upgrade too.
   */
  upgrade(options?: UpgradeOptions): Promise<boolean>;
  /** Makes an exclusive hold a share with no gap. It counts as one even if this fails. */
  downgrade(): Promise<void>;
  /**
   * Frees the lock and wakes the next waiter. Rejects with `LostError` if it did not
   * last until now. After a failure it may be repeated; after a success it does nothing.
   */
  release(): Promise<void>;
  /** Stops renewal, and keeps `await using` and `synchronized` from releasing the lock. */
  detach(): void;
  /** Releases the lock, unless it is detached. */
  [Symbol.asyncDispose](): Promise<void>;
}

/** A client of node-redis 5 or 6 from `createClient`, or an adapter for another. */
export type Redis = NodeRedisClient | Connection;

/** Enough of a node-redis client to recognise one, whatever its version and modules. */
export interface NodeRedisClient {
  readonly isReady: boolean;
  sendCommand(...args: never[]): unknown;
  withTypeMapping(...args: never[]): unknown;
  duplicate(): unknown;
  unref(): void;
}

/** A value from Redis. Strings must keep their bytes. */
export type Reply = null | number | Bytes | readonly Reply[];

/** All that locks need from a Redis client. */
export interface Connection {
  /**
   * Sends the command as it is, at most once, and not after `signal` aborts.
   * Resolves with the reply, or with an `Error` that has the text of an error reply.
   * Rejects if there is no reply: with `NotSentError` if it certainly never left.
   * Once it has resolved, a later command may get the same `signal`, unless that has a listener.
   */
  send(command: (string | Buffer)[], signal: AbortSignal): Promise<Reply | Error>;
  /**
   * Subscribes on a connection of its own, which must not keep the process alive,
   * and resolves once Redis has confirmed. It closes when `signal` aborts.
   * Without this method, waiters poll.
   */
  subscribe?(channel: string, listener: Listener, signal: AbortSignal): Promise<void>;
}

export interface Listener {
  /** Takes each message of the channel. */
  message(text: string): void;
  /** Says that the connection has broken. Another is asked for when it is needed. */
  closed(): void;
}

/** What every call rejects with, unless its own `signal` cancelled it. */
export class RedlockError extends Error {}
/** From `acquireOrThrow` and `synchronized`: someone else holds the lock, and the wait ran out. */
export class BusyError extends RedlockError {}
/** The lock is not held by this handle any more. Stop the work that it guards. */
export class LostError extends RedlockError {}
/** Redis could not be reached or refused the request. */
export class UnavailableError extends RedlockError {}
/** An argument is wrong. Trying again will not help. */
export class InvalidError extends RedlockError {}
/** A defect in the library, or the system denied it a resource. */
export class InternalError extends RedlockError {}
/** For a `Connection` to say that a command did not reach Redis, and never will. */
export class NotSentError extends Error {}
