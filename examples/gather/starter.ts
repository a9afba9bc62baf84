// Is no member itself. Whichever server it talks to, it hears of the joins in the one order that all servers agree on.
import { connect, Group } from 'zookeeper-concurrent';

await using zk = await connect(process.env.ZOOKEEPER_CONNECT!, { name: process.env.NAME });
const party = new Group<{ server: string }>(zk, '/party');

const progress = party.members$.subscribe((members) => console.log(`${members.length} of 3 are here`));
const members = await party.awaitSize(3);
progress.unsubscribe();

for (const { id, data } of members) console.log(`${id} came through ${data?.server}`);
console.log('everyone is here: starting');
