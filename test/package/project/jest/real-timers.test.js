const library = require('zookeeper-concurrent');
const { MemoryEnsemble, startZooKeeper } = require('zookeeper-concurrent/testing');
const tour = require('../tour.js');
const expected = require('../tour.json');

test('the tour, in memory', async () => {
  const ensemble = new MemoryEnsemble();
  expect(await tour(library, () => ensemble.connect())).toStrictEqual(expected);
});

test('the tour, on a server that the test starts', async () => {
  const server = await startZooKeeper();
  try {
    expect(await tour(library, () => library.connect(server.connectString))).toStrictEqual(expected);
  } finally {
    await server.stop();
  }
}, 90_000);

test('a server that cannot be reached is a ConnectionError', async () => {
  const server = await startZooKeeper();
  await server.stop();
  const attempt = library.connect(server.connectString, { connectTimeout: 200 });
  await expect(attempt).rejects.toBeInstanceOf(library.ConnectionError);
}, 90_000);
