/** Prints the item that it is given, and never finishes with it. */
import { BlockingQueue, connect } from 'zookeeper-concurrent';

const zk = await connect(process.argv[2]!, { sessionTimeout: 2000, connectTimeout: 60_000 });
await new BlockingQueue(zk, process.argv[3]!).withItem((item) => new Promise(() => console.log(item)));
