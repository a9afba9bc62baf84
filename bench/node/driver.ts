/** Runs this library's side. */
import { connect, type Client } from 'zookeeper-concurrent';
import * as cellShapes from './cell-shapes.js';
import * as closingShapes from './closing-shapes.js';
import * as jobShapes from './job-shapes.js';
import * as lockShapes from './lock-shapes.js';
import * as mapShapes from './map-shapes.js';
import { serve } from './serve.js';

await serve<Client>(
  { ...lockShapes, ...cellShapes, ...closingShapes, ...mapShapes, ...jobShapes },
  (address) => connect(address, { sessionTimeout: 30_000 }),
  (client) => client.close(),
);
