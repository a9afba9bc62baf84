require('./suite.js')(require('node:test').test);
