// The URL's TLS options in Node's terms, and what to do about each failure.

import { X509Certificate, createPrivateKey } from 'node:crypto';
import { isIP } from 'node:net';
import { checkServerIdentity, createSecureContext } from 'node:tls';
import { InvalidError } from './errors.cjs';
import { readUpTo } from './files.js';
import { messageOf } from './thrown.js';

/** @import { Socket } from 'node:net' */
/** @import { ConnectionOptions, PeerCertificate, TLSSocket } from 'node:tls' */
/** @typedef {{ ca: string, cert: string, key: string, serverName: string, insecure: boolean }} Options empty if left out */

const OR_NOT = 'or skip verifying with tls_insecure=true';
const IF_ASKED = 'if the server asks for a client certificate, check tls_cert and tls_key';
const NO_TLS = 'write redis:// in place of rediss://';
const NAMELESS = 'REDLOCK_NAMELESS';

/**
 * @param {string} option
 * @param {string} path
 * @param {(pem: string) => unknown} parse
 */
async function read(option, path, parse) {
  let pem;
  try {
    parse((pem = (await readUpTo(path)).toString('latin1')));
    return pem;
  } catch (error) {
    const why = pem === undefined ? messageOf(error) : 'it has no such item in unencrypted PEM format';
    throw new InvalidError(`${option}=${JSON.stringify(path)} cannot be used: ${why}`);
  }
}

/** @param {string} pem */
const certificate = (pem) => new X509Certificate(pem);

export class Tls {
  #options;

  /** @param {Options} options */
  constructor(options) {
    this.#options = options;
    if (options.key && !options.cert) throw new InvalidError('tls_key needs tls_cert');
  }

  /**
   * Reads the files each time, so a new connection gets renewed certificates.
   * @param {string} host
   * @returns {Promise<ConnectionOptions>}
   */
  async optionsFor(host) {
    const { ca, cert, key, serverName, insecure } = this.#options;
    const name = serverName || host;
    const files = {
      ca: ca ? await read('tls_ca', ca, certificate) : undefined,
      cert: cert ? await read('tls_cert', cert, certificate) : undefined,
      key: cert ? await read('tls_key', key || cert, createPrivateKey) : undefined,
    };
    let secureContext;
    try {
      // Otherwise OpenSSL trusts an authority in tls_ca only if it has signed itself.
      secureContext = createSecureContext({ ...files, allowPartialTrustChain: Boolean(ca) });
    } catch (error) {
      throw new InvalidError(`tls_cert and tls_key cannot be used: ${messageOf(error)}`);
    }
    return {
      secureContext,
      servername: isIP(name) ? undefined : name,
      rejectUnauthorized: !insecure,
      checkServerIdentity: (_, presented) => checkName(name, presented, files.ca ?? ''),
    };
  }
}

/**
 * `openssl req -x509` gives a certificate no name, which the very one in tls_ca does not need.
 * @param {string} name
 * @param {PeerCertificate} presented
 * @param {string} given
 */
function checkName(name, presented, given) {
  if (presented.subjectaltname) return checkServerIdentity(name, presented);
  if (given.replace(/\s/g, '').includes(presented.raw.toString('base64'))) return undefined;
  return Object.assign(new Error('it has no subjectAltName'), { code: NAMELESS });
}

/** @param {string} code why the server's certificate was refused */
function cure(code) {
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') return 'put one of its names in tls_server_name=NAME';
  if (code === 'CERT_HAS_EXPIRED' || code === 'CERT_NOT_YET_VALID') return `renew it or set this machine's clock, ${OR_NOT}`;
  if (/SELF_SIGNED|ISSUER|SIGNATURE/.test(code)) return `put it or its authority in tls_ca=FILE, ${OR_NOT}`;
  return `issue another, ${OR_NOT}`;
}

/**
 * Says why a socket failed, and whether that is a failure of TLS that another try will not mend.
 * @param {NodeJS.ErrnoException & { reason?: string }} error
 * @param {Socket & Partial<Pick<TLSSocket, 'authorizationError'>>} socket
 * @param {boolean} shakingHands
 * @returns {[string, boolean]}
 */
export function explain(error, socket, shakingHands) {
  const { code = '', reason = messageOf(error) } = error;
  const ofTls = code.startsWith('ERR_SSL_');
  if (!shakingHands) return [reason, ofTls];
  if (socket.authorizationError) return [`the server's certificate is refused (${reason}); ${cure(code)}`, true];
  if (/WRONG_VERSION_NUMBER|PACKET_LENGTH/.test(code)) return [`the server does not answer in TLS; ${NO_TLS}`, true];
  if (ofTls) return [`${reason}; the server must offer TLS 1.2 or 1.3, and ${IF_ASKED}`, true];
  return [`the TLS handshake broke off: ${reason}; ${IF_ASKED}; if it has no TLS, ${NO_TLS}`, false];
}
