// The module's streams, over Node's sockets. The module decides where to connect, and when.

import dns from 'node:dns';
import { connect as connectPlain } from 'node:net';
import { hostname } from 'node:os';
import { connect as connectTls } from 'node:tls';
import { InvalidError } from './errors.cjs';
import { readUpTo, whyUnread } from './files.js';
import { messageOf } from './thrown.js';
import { Tls, explain } from './tls.js';

/** @import { Socket } from 'node:net' */
/** @import { ConnectionOptions } from 'node:tls' */
/** @import { Engine, Transport } from './engine.js' */

const KEEP_ALIVE = 60_000;
/** All sockets read into it, and the module has its bytes before the next read. */
const inbox = Buffer.allocUnsafeSlow(64 * 1024);

/**
 * @param {string} host
 * @param {number} port -1 if `host` is the path of a Unix socket
 * @returns {Promise<({ path: string } | { host: string, port: number })[]>}
 */
function placesOf(host, port) {
  if (port < 0) return Promise.resolve([{ path: host }]);
  return new Promise((resolve, reject) => {
    // As node:net does, so that a program's own replacement of it counts.
    dns.lookup(host, { all: true }, (error, found) => {
      if (error) reject(error);
      else resolve(found.map(({ address }) => ({ host: address, port })));
    });
  });
}

/** @implements {Transport} */
export class Sockets {
  /** @type {Transport['imports']} */
  imports;
  #engine;
  #url;
  /** @type {Tls | undefined} */
  #tls;
  /**
   * Each stream's sockets: one for each of its host's addresses, until the first connects.
   * @type {Map<number, Set<Socket>>}
   */
  #sockets = new Map();

  /**
   * @param {Engine} engine
   * @param {string} url
   */
  constructor(engine, url) {
    this.#engine = engine;
    this.#url = url;
    this.imports = {
      connect: engine.later(([host], stream, port, secure) => this.#connect(stream, host, port, secure)),
      close: engine.later((_, stream) => this.#close(stream)),
      write_bytes: (stream, start, length) => {
        // A copy, in the form that Node writes soonest.
        const bytes = engine.instance.memory().toString('latin1', start >>> 0, (start >>> 0) + length);
        for (const socket of this.#sockets.get(stream) ?? []) socket.write(bytes, 'latin1');
      },
      read_file: engine.later(([path], read, limit) => this.#readFile(read, path, limit)),
    };
  }

  async open() {
    const put = this.#engine.demand((wasm) => wasm.open_url(process.pid), [this.#url, hostname()]);
    const [ca, cert, key, serverName, insecure] = put;
    if (put.length > 0) this.#tls = new Tls({ ca, cert, key, serverName, insecure: insecure === 1 });
    await this.#tls?.optionsFor('');
  }

  /** Node's TLS holds a write back until the event loop has seen the one before it end. */
  written() {
    const all = [...this.#sockets.values()].flatMap((rivals) => [...rivals]);
    const behind = all.filter((socket) => socket.writableLength > 0);
    return Promise.all(behind.map((socket) => new Promise((resolve) => socket.write('', resolve))));
  }

  hangUp() {
    // Only a held lock can have a call now, and its release comes back here.
    if (this.#engine.busy) return;
    for (const stream of this.#sockets.keys()) this.#break(stream, 'this Redlock was closed', false);
  }

  /**
   * @param {number} read
   * @param {string} path
   * @param {number} limit
   */
  async #readFile(read, path, limit) {
    const content = await readUpTo(path, limit).catch(whyUnread);
    this.#engine.enter((wasm) => wasm.file_read(read, typeof content !== 'string'), [content]);
  }

  /**
   * Tries all of the host's addresses at once, as the native library does. Node would
   * give each 250 ms: too long to spend on a silent one, and too short for a distant one.
   * @param {number} stream
   * @param {string} host
   * @param {number} port
   * @param {number} secure
   */
  async #connect(stream, host, port, secure) {
    /** @type {Set<Socket>} */
    const rivals = new Set();
    this.#sockets.set(stream, rivals);
    try {
      const tls = secure ? await this.#tls?.optionsFor(host) : undefined;
      const places = await placesOf(host, port);
      if (this.#sockets.has(stream)) for (const place of places) this.#dial(stream, rivals, place, tls);
    } catch (error) {
      this.#break(stream, messageOf(error), error instanceof InvalidError);
    }
  }

  /**
   * @param {number} stream
   * @param {Set<Socket>} rivals
   * @param {{ path: string } | { host: string, port: number }} place
   * @param {ConnectionOptions | undefined} tls
   */
  #dial(stream, rivals, place, tls) {
    const onread = { buffer: inbox, callback: (/** @type {number} */ length) => this.#receive(stream, length) };
    const options = { ...place, onread };
    const socket = tls ? connectTls({ ...options, ...tls }) : connectPlain(options);
    rivals.add(socket.unref());
    let shakingHands = false;
    socket.once('connect', () => {
      for (const rival of rivals) if (rival !== socket) rivals.delete(rival.destroy());
      socket.setNoDelay().setKeepAlive(true, KEEP_ALIVE);
      shakingHands = Boolean(tls);
    });
    socket.once(tls ? 'secureConnect' : 'connect', () => {
      shakingHands = false;
      this.#engine.enter((wasm) => wasm.connected(stream));
    });
    const end = (/** @type {string} */ why, lasting = false) => {
      if (rivals.delete(socket.destroy()) && rivals.size === 0) this.#break(stream, why, lasting);
    };
    socket.on('error', (error) => end(...explain(error, socket, shakingHands)));
    socket.on('close', () => end('the server closed it'));
  }

  /**
   * @param {number} stream
   * @param {number} length
   */
  #receive(stream, length) {
    this.#engine.enter((wasm) => {
      const start = wasm.receive(stream, length) >>> 0;
      if (start !== 0) inbox.copy(this.#engine.instance.memory(), start, 0, length);
    });
    return true;
  }

  /**
   * @param {number} stream
   * @param {string} why
   * @param {boolean} lasting a failure of TLS that another try will not mend
   */
  #break(stream, why, lasting) {
    this.#close(stream);
    this.#engine.enter((wasm) => wasm.broken(stream, lasting), [why]);
  }

  /** @param {number} stream */
  #close(stream) {
    this.#sockets.get(stream)?.forEach((socket) => socket.destroy());
    this.#sockets.delete(stream);
  }
}
