require('../explore/suite.js')(test);
