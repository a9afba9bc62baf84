/**
 * The client's side of SASL DIGEST-MD5 (RFC 2831). The password never travels, and the server proves that it knows
 * it too. Later frames are neither signed nor encrypted: ZooKeeper has TLS for that.
 */
import { createHash } from 'node:crypto';
import type { Sasl } from '../core/znode.js';

/** ZooKeeper fixes both parts, whatever the server's name. */
const URI = 'zookeeper/zk-sasl-md5';
const NONCE_COUNT = '00000001';
/** Sticky, so that a token that is not a list of these costs one pass. */
const DIRECTIVE = /[,\s]*([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^,\s]*))/gsy;

export interface Answer {
  readonly token: string;
  /** Whether the server's last token shows that it knows the password. */
  isProvedBy(token: string): boolean;
}

/** Gives `undefined` if `challenge` is not one of DIGEST-MD5. `cnonce` must be unpredictable. */
export function answer(challenge: string, { username, password }: Sasl, cnonce: string): Answer | undefined {
  const offered = directivesOf(challenge);
  const nonce = offered.get('nonce');
  const realm = offered.get('realm') ?? '';
  if (nonce === undefined) return undefined;

  const secret = createHash('md5');
  // Each part is in Latin-1 if it can be, as in HTTP.
  for (const part of [username, ':', realm, ':', password])
    secret.update(part, /[\u0100-\uffff]/.test(part) ? 'utf8' : 'latin1');
  const key = createHash('md5').update(secret.digest()).update(`:${nonce}:${cnonce}`).digest('hex');
  const proof = (method: string): string =>
    md5(`${key}:${nonce}:${NONCE_COUNT}:${cnonce}:auth:${md5(`${method}:${URI}`)}`);

  const quoted = Object.entries({ username, realm, nonce, cnonce, 'digest-uri': URI }).map(
    ([name, value]) => `${name}="${value.replace(/["\\]/g, '\\$&')}"`,
  );
  return {
    token: `charset=utf-8,${quoted.join()},nc=${NONCE_COUNT},qop=auth,response=${proof('AUTHENTICATE')}`,
    isProvedBy: (token) => directivesOf(token).get('rspauth') === proof(''),
  };
}

function md5(text: string): string {
  return createHash('md5').update(text).digest('hex');
}

function directivesOf(token: string): Map<string, string> {
  return new Map(
    Array.from(token.matchAll(DIRECTIVE), ([, name, quoted, plain]) => [
      name!.toLowerCase(),
      quoted?.replace(/\\(.)/gs, '$1') ?? plain!,
    ]),
  );
}
