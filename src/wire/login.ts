import type { Sasl } from '../core/znode.js';
import { answer } from './digest-md5.js';
import { LOGIN_REFUSED, SessionOver, type Link } from './link.js';

const NOT_OFFERED =
  'the server offers no SASL DIGEST-MD5 login: it needs a JAAS file with a Server section (java.security.auth.login.config), and on newer releases zookeeper.fips-mode=false';
const NOT_PROVED = 'the server did not prove that it knows the SASL password, so it may be an impostor';

/** Logs a link in, in two round trips. A server may report success for a login that it has not made, so its tokens decide. */
export async function logIn(link: Link, sasl: Sasl, cnonce: string): Promise<void> {
  const ours = answer(await link.exchange(''), sasl, cnonce);
  if (!ours) throw new SessionOver('authFailed', NOT_OFFERED);
  const theirs = await link.exchange(ours.token);
  // With `allowSaslFailedClients`, no token is how it refuses.
  if (!ours.isProvedBy(theirs)) throw new SessionOver('authFailed', theirs ? NOT_PROVED : LOGIN_REFUSED);
}
