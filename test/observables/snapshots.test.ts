import assert from 'node:assert';
import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { MAX_PLAIN_ENTRIES, Snapshots } from '../../src/observables/snapshots.js';
import { Dice } from '../../src/testing/explore/dice.js';
import { upTo } from '../support/recording.js';

function filled(size: number) {
  const snapshots = new Snapshots<number | undefined>();
  for (const i of upTo(size)) snapshots.set(`k${i}`, i);
  return snapshots;
}

test.each([10, MAX_PLAIN_ENTRIES, 2 * MAX_PLAIN_ENTRIES])(
  'snapshots of about %i entries are what copies would be, whatever happens later',
  (size) => {
    const dice = new Dice(size);
    const snapshots = filled(size);
    const model = new Map(snapshots.take());
    const keys = [...upTo(10).map((i) => `k${i}`), ...upTo(10).map((i) => `new${i}`)];
    const pairs = upTo(600).map((step) => {
      for (const key of upTo(dice.between(0, 3)).map(() => dice.pick(keys))) {
        const value = dice.pick([step, undefined]);
        const isDeletion = dice.chance(0.5);
        for (const target of [model, snapshots]) {
          if (isDeletion) target.delete(key);
          else target.set(key, value);
        }
      }
      return [snapshots.take(), new Map(model)] as const;
    });

    const probe = (map) => [map.size, keys.map((key) => [map.has(key), map.get(key)])];
    for (const [step, [snapshot, copy]] of pairs.entries()) {
      assert.deepStrictEqual(probe(snapshot), probe(copy));
      if (step % 50 !== 0) continue;
      assert.deepStrictEqual(new Map(snapshot), copy);
      const visited: unknown[] = [];
      snapshot.forEach((value, key) => visited.push([key, value]));
      const values = [...snapshot.values()];
      assert.deepStrictEqual(
        [...snapshot.keys()].map((key, i) => [key, values[i]]),
        visited,
      );
      expect(visited).toHaveLength(copy.size);
    }
  },
);

test('a small snapshot is a Map, and a large one prints as one', () => {
  expect(filled(MAX_PLAIN_ENTRIES).take()).toBeInstanceOf(Map);
  expect(inspect(filled(5000).take())).toMatch(/^Map\(5000\) \{\s+'k0' => 0/);
});

test('a change to 100,000 entries copies a few hundred on average', () => {
  const snapshots = filled(100_000);
  snapshots.take();
  const bases = new Set<unknown>();
  let copied = 0;
  for (const i of upTo(2000)) {
    snapshots.set(`k${i}`, -1);
    const { base, changes } = snapshots.take() as any;
    copied += changes.size + (bases.has(base) ? 0 : base.size);
    bases.add(base);
  }
  expect(copied / 2000).toBeLessThan(600);
});
