import assert from 'node:assert/strict';
import { filter, map, scan, type Observable } from 'rxjs';
import { watchChildren, watchEvents, type Client } from 'zookeeper-concurrent';
import type { World } from 'zookeeper-concurrent/testing';
import type { Lesson } from '../lesson.js';

/** As in Main.java: one notification, one order. */
function countNotifications(zk: Client): Observable<number> {
  return watchEvents(zk, '/orders').pipe(
    filter(({ type }) => type === 'NodeChildrenChanged'),
    scan((orders) => orders + 1, 0),
  );
}

/** The fix: a notification only means "look again", which watchChildren does. */
function countOrders(zk: Client): Observable<number> {
  return watchChildren(zk, '/orders').pipe(map((orders) => orders.length));
}

const restaurant = (counter: typeof countOrders) => async (world: World) => {
  const [kitchen, waiter] = [
    await world.connect({ name: 'kitchen' }),
    await world.connect({ name: 'waiter' }),
  ];
  await waiter.create('/orders');
  let shown = 0;
  counter(kitchen).subscribe((orders) => (shown = orders));
  await world.sleep(1000); // The watch is surely set by now.

  for (const dish of ['soup', 'fish', 'cake']) await waiter.create(`/orders/${dish}`);

  await world.sleep(60_000); // No notification is still on its way.
  assert(shown === 3, `the kitchen counts ${shown} of 3 orders`);
};

export default {
  story: `A waiter places three orders, and the kitchen counts one each time it is notified.
On the JVM a listener stays registered, and is called for every change.`,
  faults: [],
  broken: restaurant(countNotifications),
  evidence: [/the kitchen counts [12] of 3 orders/, /NodeChildrenChanged/],
  moral: `Nothing failed here. A watch fires once, and an order came before the kitchen had set the next one, so nobody was told.
The fix reads the orders after each notification. The read sets the next watch too, so no change falls between them.`,
  fixed: restaurant(countOrders),
} satisfies Lesson;
