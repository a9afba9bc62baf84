const report = require('./report.js');

void report(require('zookeeper-concurrent'), require('zookeeper-concurrent/testing'));
