/** A subscriber who joins others never starts with a value that its client knows to be out of date. */
import { firstValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import { watchData, watchEvents } from 'zookeeper-concurrent';
import { record } from '../support/recording.js';
import { roundTrips } from '../support/waiting.js';
import { onBothEnsembles } from '../support/world.js';

onBothEnsembles((world) => {
  test('one who subscribes on hearing of a change starts with the new value', async () => {
    const [zk, other] = await world.clients(2);
    const path = await zk!.create(world.path(), 'old', { parents: true });
    using earlier = record(watchData(zk!, path));
    await earlier.started();
    const changed = firstValueFrom(watchEvents(zk!, path));
    await roundTrips(zk);
    const written = other!.setData(path, 'new');
    await changed;
    expect(String((await firstValueFrom(watchData(zk!, path)))!.data)).toBe('new');
    await written;
  });
});
