// The subscription on which one server wakes one client's waiters.

import { now } from './clock.js';

/** @import { Connection } from './api.js' */

// How long after its start a subscription may be replaced, by how it fared.
const WHILE_RUNNING = 5000;
const AFTER_CLOSE = 200;
const AFTER_FAILURE = 1000;
const AFTER_MANY_FAILURES = 30_000;

export class Subscription {
  #connection;
  #deliver;
  /** @type {AbortController | undefined} */
  #current;
  #notBefore = 0;
  #failures = 0;

  /**
   * @param {Connection} connection
   * @param {(message: string | null) => void} deliver null says that some may have been missed
   */
  constructor(connection, deliver) {
    this.#connection = connection;
    this.#deliver = deliver;
  }

  /**
   * Subscribes anew, unless it did so lately: the server sees no subscription, so
   * one that seems to be running has died unnoticed.
   * @param {string} channel
   */
  async start(channel) {
    const started = now();
    if (started < this.#notBefore || !this.#connection.subscribe) return;
    this.#notBefore = started + WHILE_RUNNING;
    this.#current?.abort();
    const current = (this.#current = new AbortController());
    let confirmed = false;
    const closed = () => {
      if (current.signal.aborted) return;
      current.abort();
      const backoff = () => Math.min(AFTER_FAILURE * 2 ** this.#failures++, AFTER_MANY_FAILURES);
      this.#notBefore = started + (confirmed ? AFTER_CLOSE : backoff());
      if (confirmed) this.#deliver(null);
    };
    // A connection that is still being made keeps the process alive.
    const patience = setTimeout(closed, WHILE_RUNNING).unref();
    try {
      const message = (/** @type {string} */ text) => this.#deliver(String(text));
      await this.#connection.subscribe(channel, { message, closed }, current.signal);
      confirmed = true;
      this.#failures = 0;
      this.#deliver(null);
    } catch {
      // Waiters poll without it.
      closed();
    } finally {
      clearTimeout(patience);
    }
  }

  close() {
    this.#notBefore = Infinity;
    this.#current?.abort();
  }
}
