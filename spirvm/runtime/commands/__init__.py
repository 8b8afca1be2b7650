"""What queues run, and in which order."""
