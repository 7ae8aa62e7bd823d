"""Real servers on loopback for the tests of remote stores, and the logs that they serve."""
