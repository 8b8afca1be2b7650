"""Where the specifications leave something undefined, and the test that shows each reported."""
