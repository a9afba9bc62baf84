/** Prints whether a server that it starts serves, or else why there is none. */
const { connect } = require('zookeeper-concurrent');
const { startZooKeeper } = require('zookeeper-concurrent/testing');

async function main() {
  const server = await startZooKeeper();
  const zk = await connect(server.connectString);
  const children = await zk.getChildren('/');
  await zk.close();
  await server.stop();
  return children;
}

void main()
  .catch(({ code, message }) => ({ code, message }))
  .then((outcome) => console.log(JSON.stringify(outcome)));
