// Joins the party, and is a member for as long as this process lives.
import { connect, Group } from 'zookeeper-concurrent';

const { ZOOKEEPER_CONNECT, NAME } = process.env;
const zk = await connect(ZOOKEEPER_CONNECT!, { name: NAME });

const [server] = ZOOKEEPER_CONNECT!.split('/');
await new Group(zk, '/party').join(zk.name, { server });
console.log('joined');
// The open client keeps the process running. When it dies, its session ends, and so does its membership.
