"""A launch of a host, kept so that it can be replayed without that host."""
