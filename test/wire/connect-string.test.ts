import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatServer, parseConnectString } from '../../src/wire/connect-string.js';

test.each([
  ['zk', ['zk:2181'], ''],
  ['zk-1.example.com:2182,zk_2:2183', ['zk-1.example.com:2182', 'zk_2:2183'], ''],
  [' a:1 , b:2 ', ['a:1', 'b:2'], ''],
  ['a:1,b:2,', ['a:1', 'b:2'], ''],
  ['a:1/', ['a:1'], ''],
  ['a:1,b/apps/billing', ['a:1', 'b:2181'], '/apps/billing'],
  ['a:1, /apps/billing/ ', ['a:1'], '/apps/billing'],
  ['a:1/app,b:2/app', ['a:1', 'b:2'], '/app'],
  ['a/apps/x/ , b, c/apps/x,', ['a:2181', 'b:2181', 'c:2181'], '/apps/x'],
  ['a/,b/', ['a:2181', 'b:2181'], ''],
  ['a/my app', ['a:2181'], '/my app'],
  ['a:1/team@home', ['a:1'], '/team@home'],
  ['[::1]:2182,[fe80::1%lo]/app', ['[::1]:2182', '[fe80::1%lo]:2181'], '/app'],
  ['[::1]:2182/team@home', ['[::1]:2182'], '/team@home'],
])('%j names %j under %j', (text, servers, chroot) => {
  const parsed = parseConnectString(text);
  expect({ servers: parsed.servers.map(formatServer), chroot: parsed.chroot }).toEqual({ servers, chroot });
});

test.each([
  [undefined, TypeError, /must be a string like 'host:port.*got undefined/],
  [2181, TypeError, /got 2181/],
  [['a:1'], TypeError, /got an array of length 1/],
  ['', RangeError, /must name a server.*got ''/],
  [' ,/app', RangeError, /must name a server.*got ' ,\/app'/],
  ['a:', RangeError, /from 1 to 65535; got 'a:'/],
  ['a:0', RangeError, /from 1 to 65535; got 'a:0'/],
  ['a:65536', RangeError, /from 1 to 65535; got 'a:65536'/],
  ['a:1 b', RangeError, /from 1 to 65535; got 'a:1 b'/],
  ['a:1;b:2', RangeError, /'host:port'.*got 'a:1;b:2'/],
  [':2181', RangeError, /'host:port'.*got ':2181'/],
  ['::1', RangeError, /\[IPv6 address\]:port'; got '::1'/],
  ['[zk]:1', RangeError, /got '\[zk\]:1'/],
  ['a/app,b/other', RangeError, /one chroot.*got 'a\/app,b\/other'/],
  ['a/app,b', RangeError, /one chroot, after the last/],
  ['a:1/app,b:2', RangeError, /one chroot, after the last/],
  ['a:1/app;b:2/app', RangeError, /commas between its servers/],
  ['a/app b/app', RangeError, /commas between its servers/],
  ['a\u200b:1', RangeError, /got 'a\\u\{200B\}:1'/],
  ['ann:1sesame', RangeError, /got 'ann:…'$/],
  ['zk://a:1?password=sesame', RangeError, /password=…'$/],
  ['zk://a:1', RangeError, /got the URL 'zk:\/\/a:1'/],
])('%j is refused with what was wanted and what came', (text, type, message) => {
  expect(() => parseConnectString(text)).toThrow(type);
  expect(() => parseConnectString(text)).toThrow(message);
});

test.each([
  'ann:sesame@a:1',
  'zk://ann:sesame@a:1/app',
  'ann:ses,ame@a:1',
  'ann:ses/ame@a',
  'zk://ann:1/ses@a',
])('the password in %j is refused without being shown', (text) => {
  expect(() => parseConnectString(text)).toThrow(/got credentials, which belong in `auth`$/);
});

test('any list of servers survives being written and parsed', () => {
  const host = fc.oneof(fc.domain(), fc.ipV4(), fc.ipV6());
  const server = fc.record({ host, port: fc.integer({ min: 1, max: 65535 }) });
  fc.assert(
    fc.property(fc.array(server, { minLength: 1 }), fc.constantFrom(',', ' , '), (servers, comma) => {
      expect(parseConnectString(servers.map(formatServer).join(comma))).toEqual({ servers, chroot: '' });
    }),
    { seed: 2181 },
  );
});
