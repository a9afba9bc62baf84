/** Random scripts for several sessions. Paths are few, so that requests collide. */
import { createHash } from 'node:crypto';
import fc from 'fast-check';
import type { Create, Request, Write } from '../../src/core/connection.js';
import { OPEN_ACL, type Acl, type Auth, type Permission } from '../../src/core/znode.js';
import { create } from './recorded-session.js';

export const SEATS = 3;
const PERMISSIONS: Permission[] = ['read', 'write', 'create', 'delete', 'admin'];

/** Requests that one seat sends without waiting in between. Their paths are relative to the run's root. */
export interface Burst {
  readonly kind: 'burst';
  readonly seat: number;
  readonly requests: readonly Request[];
}

export type Step =
  | Burst
  /** The seat loses its link, and gets a new one after `meanwhile`. */
  | { readonly kind: 'away'; readonly seat: number; readonly meanwhile: readonly Burst[] }
  /** The seat closes its session and starts another. */
  | { readonly kind: 'reopen'; readonly seat: number; readonly auth: Auth | undefined };

export const ALICE: Auth = { scheme: 'digest', credentials: 'alice:secret' };
export const BOB: Auth = { scheme: 'digest', credentials: Buffer.from('bob:with:colons') };
const ALICE_ID = `alice:${createHash('sha1').update('alice:secret').digest('base64')}`;

/** Without bias, which would make most runs dwell on the first few choices. */
function weighted<T>(...choices: [weight: number, arbitrary: fc.Arbitrary<T>][]): fc.Arbitrary<T> {
  return fc.noBias(fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary }))));
}

const path = weighted<string>(
  [16, fc.constantFrom('/a', '/b')],
  [10, fc.constantFrom('/a/a', '/a/b', '/b/a')],
  [4, fc.constantFrom('', '/a/a/a', '/a/a0000000000', '/a/b0000000001', '/é')],
  [
    1,
    fc.constantFrom(
      '/',
      '/a/',
      '//a',
      '/a/.',
      '/../a',
      '/a/...',
      '/a\0',
      '/a\x01',
      '/a\x85',
      '/\ue000',
      '/😀',
    ),
  ],
);
const data = fc.uint8Array({ maxLength: 3 }).map((bytes) => Buffer.from(bytes));
const version = weighted<number>([3, fc.constant(-1)], [2, fc.constantFrom(0, 0, 0, 1, 1, 2, -2)]);
const watch = weighted<boolean>([1, fc.constant(false)], [5, fc.constant(true)]);

const principal = weighted<Acl>(
  [4, fc.constant({ scheme: 'world', id: 'anyone' })],
  [3, fc.constant({ scheme: 'auth', id: '' })],
  [3, fc.constant({ scheme: 'digest', id: ALICE_ID })],
  [
    2,
    fc
      .constantFrom('127.0.0.1', '127.9.0.0/8', '127.0.0.2', '0.0.0.0/0', '127.0.0.1/33', '1.2.3')
      .map((id) => ({ scheme: 'ip', id })),
  ],
  [1, fc.constantFrom('alice', 'a:b:c', ':b', 'a:').map((id) => ({ scheme: 'digest', id }))],
  [1, fc.constantFrom('world', 'unheard-of', 'x509').map((scheme) => ({ scheme, id: 'CN=someone' }))],
);
const permissions = fc.option(fc.subarray(PERMISSIONS), {
  nil: undefined,
  freq: 3,
});
const acl = weighted<readonly Acl[]>(
  [3, fc.constant(OPEN_ACL)],
  [
    1,
    fc.array(
      fc.tuple(principal, permissions).map(([who, may]) => ({ ...who, permissions: may })),
      { maxLength: 2 },
    ),
  ],
);

const mode = fc.constantFrom(
  'persistent',
  'persistent',
  'ephemeral',
  'persistentSequential',
  'ephemeralSequential',
);

/** The two servers reap at different times, so no container here ever loses its last child. */
const creates = weighted<Create[]>(
  [10, fc.record({ op: fc.constant('create'), path, data, acl, mode }).map((write) => [write])],
  [1, fc.constantFrom('/a/a/a', '/é').map((leaf) => [create(leaf, 'container')])],
  [1, fc.constant([create('/b', 'container'), create('/b/pin')])],
);
const change = weighted<Exclude<Write, { op: 'check' }>[]>(
  [4, creates],
  [3, fc.tuple(fc.record({ op: fc.constant('delete'), path, version }))],
  [2, fc.tuple(fc.record({ op: fc.constant('setData'), path, data, version }))],
);
const writes = weighted<Write[]>(
  [6, change],
  [1, fc.tuple(fc.record({ op: fc.constant('check'), path, version }))],
  // Steps that build on one another, which chance alone would seldom get past the first.
  [2, path.map((at) => [create(at), { op: 'setData', path: at, data: Buffer.from('x'), version: 0 }])],
  [2, path.map((at) => [{ op: 'delete', path: at, version: -1 }, create(at)])],
);
const requests = weighted<Request[]>(
  [8, change],
  [3, fc.array(writes, { maxLength: 3 }).map((steps) => [{ op: 'multi', writes: steps.flat() }])],
  [9, fc.tuple(fc.record({ op: fc.constantFrom('getData', 'exists', 'getChildren'), path, watch }))],
  [
    1,
    fc.tuple(
      fc.record({ op: fc.constant('removeWatches'), path, kind: fc.constantFrom('data', 'children', 'any') }),
    ),
  ],
  [1, fc.tuple(fc.record({ op: fc.constant('addWatch'), path }))],
  [1, fc.tuple(fc.record({ op: fc.constant('sync'), path }))],
);

const seat = fc.nat(SEATS - 1);
const burst: fc.Arbitrary<Burst> = fc.record({
  kind: fc.constant('burst'),
  seat,
  requests: fc.array(requests, { minLength: 1, maxLength: 5 }).map((groups) => groups.flat()),
});
const auth = fc.constantFrom(undefined, ALICE, BOB, { scheme: 'digest', credentials: 'alice:wrong' });
const step = weighted<Step>(
  [20, burst],
  [2, fc.record({ kind: fc.constant('away'), seat, meanwhile: fc.array(burst, { maxLength: 6 }) })],
  [1, fc.record({ kind: fc.constant('reopen'), seat, auth })],
);

export const scripts: fc.Arbitrary<Step[]> = fc.noBias(fc.array(step, { maxLength: 80, size: 'max' }));

/** The same script, except that anyone may read every node. */
export function allReadable(script: readonly Step[]): Step[] {
  const anyone: Acl = { scheme: 'world', id: 'anyone', permissions: ['read'] };
  const open = <T extends Request | Write>(request: T): T =>
    'acl' in request && request.acl.length > 0 ? { ...request, acl: [...request.acl, anyone] } : request;
  const openAll = (sent: Burst): Burst => ({
    ...sent,
    requests: sent.requests.map((request) =>
      request.op === 'multi' ? { ...request, writes: request.writes.map(open) } : open(request),
    ),
  });
  return script.map((next) => {
    if (next.kind === 'away') return { ...next, meanwhile: next.meanwhile.map(openAll) };
    return next.kind === 'burst' ? openAll(next) : next;
  });
}

const RIVALS: Exclude<Request, { op: 'multi' }>[] = [
  ...(['exists', 'getData', 'getChildren'] as const).map((op) => ({ op, path: '', watch: true })),
  ...(['data', 'children', 'any'] as const).map((kind) => ({ op: 'removeWatches' as const, path: '', kind })),
];

/** Corners that a short run of random scripts is apt to miss. */
export const CORNERS: Step[][] = [
  // Watches on the very last change that the client saw must not fire when they are restored.
  [
    {
      kind: 'burst',
      seat: 0,
      requests: [
        create('/a'),
        { op: 'getData', path: '/a', watch: true },
        { op: 'getChildren', path: '', watch: true },
      ],
    },
    { kind: 'away', seat: 0, meanwhile: [] },
  ],
  // A recursive watch that meets each other use of its path, before it and after it.
  ...[0, 1].map((place) =>
    RIVALS.flatMap((rival, index): Step[] => {
      const at = `/rival-${index}`;
      const changes: Request[] = [at, `${at}/child`].flatMap((path) => [
        create(`${path}/child`),
        { op: 'setData', path, data: Buffer.from('x'), version: -1 },
      ]);
      const watches = [{ ...rival, path: at }].toSpliced(place, 0, { op: 'addWatch', path: at });
      return [
        { kind: 'burst', seat: 0, requests: [create(at), ...watches] },
        {
          kind: 'burst',
          seat: 1,
          requests: [...changes, { op: 'delete', path: `${at}/child/child`, version: -1 }],
        },
      ];
    }),
  ),
  // Every operation against every single permission.
  PERMISSIONS.map((permission): Step => {
    const at = `/${permission}`;
    return {
      kind: 'burst',
      seat: 0,
      requests: [
        { ...create(at), acl: [{ scheme: 'world', id: 'anyone', permissions: [permission] }] },
        ...(['exists', 'getData', 'getChildren'] as const).map((op) => ({ op, path: at, watch: true })),
        { op: 'multi', writes: [{ op: 'check', path: at, version: 0 }] },
        { op: 'setData', path: at, data: Buffer.from('x'), version: 0 },
        create(`${at}/child`),
        { op: 'delete', path: `${at}/child`, version: 0 },
      ],
    };
  }),
];
