"""Device-side enqueue."""
