/** Leads as `doomed`, prints its token, and never steps down. */
import { connect, LeaderElection } from 'zookeeper-concurrent';

const zk = await connect(process.argv[2]!, { sessionTimeout: 2000, connectTimeout: 60_000 });
await new LeaderElection(zk, process.argv[3]!, { id: 'doomed' }).lead(
  ({ fencingToken }) => new Promise(() => console.log(String(fencingToken))),
);
