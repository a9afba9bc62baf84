import { expect, onTestFinished } from 'vitest';
import type { ConnectionOptions } from 'node:tls';
import type {
  Connection,
  ConnectionListener,
  Create,
  Handshake,
  Request,
  Results,
} from '../../src/core/connection.js';
import { NO_DATA, OPEN_ACL, type Auth, type CreateMode } from '../../src/core/znode.js';
import { parseConnectString } from '../../src/wire/connect-string.js';
import { wireConnector } from '../../src/wire/connection.js';
import { startProxy, type FaultProxy } from '../support/proxy.js';

export interface PeerOptions {
  timeoutMs?: number;
  auth?: Auth;
  tls?: true | ConnectionOptions;
  /** Runs inside the listener, after the news is recorded. */
  onNews?: (news: string, connection: Connection) => void;
}

/** A connection that records what its listener is told, and is closed when the test ends. */
export class Peer {
  readonly connection: Connection;
  /** `connected`, `disconnected`, `expired`, `authFailed`, or an event such as `NodeCreated /a`. */
  readonly news: string[] = [];
  readonly handshakes: Handshake[] = [];
  readonly failures: { server: string; cause: Error }[] = [];

  constructor(connectString: string, { timeoutMs = 30_000, auth, tls, onNews }: PeerOptions = {}) {
    const record = (news: string): void => {
      this.news.push(news);
      onNews?.(news, this.connection);
    };
    const listener: ConnectionListener = {
      connected: (handshake) => {
        this.handshakes.push(handshake);
        record('connected');
      },
      disconnected: () => record('disconnected'),
      attemptFailed: (server, cause) => this.failures.push({ server, cause }),
      ended: record,
      notified: (type, path) => record(`${type} ${path}`),
    };
    const { servers } = parseConnectString(connectString);
    this.connection = wireConnector(servers, tls)({ timeoutMs, auth }, listener);
    onTestFinished(() => this.connection.close());
  }

  /** Sends a request that must succeed. */
  async ok<R extends Request>(request: R): Promise<Results[R['op']]> {
    const reply = await this.connection.send(request);
    if (!reply.ok) throw new Error(`${request.op} failed with ${reply.code}`);
    return reply.value;
  }

  async until(news: string, times = 1): Promise<void> {
    const count = (): number => this.news.filter((item) => item === news).length;
    await expect.poll(count, { interval: 2, message: `waiting for ${news}` }).toBeGreaterThanOrEqual(times);
  }
}

export async function connected(connectString: string, options?: PeerOptions): Promise<Peer> {
  const peer = new Peer(connectString, options);
  await peer.until('connected');
  return peer;
}

export async function proxyTo(connectString: string): Promise<FaultProxy> {
  const proxy = await startProxy(connectString);
  onTestFinished(() => proxy.stop());
  return proxy;
}

export function create(path: string, mode: CreateMode = 'persistent', data = NO_DATA): Create {
  return { op: 'create', path, data, acl: OPEN_ACL, mode };
}

export const exists = (path: string, watch = false) => ({ op: 'exists', path, watch }) as const;
export const getData = (path: string, watch = false) => ({ op: 'getData', path, watch }) as const;
export const getChildren = (path: string, watch = false) => ({ op: 'getChildren', path, watch }) as const;
export const remove = (path: string, version = -1) => ({ op: 'delete', path, version }) as const;
export const setData = (path: string, text: string, version = -1) =>
  ({ op: 'setData', path, data: Buffer.from(text), version }) as const;

export const NOT_SENT = { ok: false, code: 'NOT_SENT' };
export const CONNECTION_LOSS = { ok: false, code: 'CONNECTION_LOSS' };
