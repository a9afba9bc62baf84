const tour = require('./tour.js');

/** Prints what the tour saw in memory and on a real server, and the name of each exported class. */
module.exports = async function report(library, testing) {
  const ensemble = new testing.MemoryEnsemble();
  const inMemory = await tour(library, () => ensemble.connect());
  const onServer = await tour(library, () => library.connect(process.env.ZOOKEEPER_CONNECT));
  const classes = Object.entries({ ...library, ...testing }).filter(([key]) => /^[A-Z]/.test(key));
  const names = Object.fromEntries(classes.map(([key, { name }]) => [key, name]));
  console.log(JSON.stringify({ inMemory, onServer, names }));
};
