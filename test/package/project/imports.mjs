import * as library from 'zookeeper-concurrent';
import * as testing from 'zookeeper-concurrent/testing';
import report from './report.js';

await report(library, testing);
