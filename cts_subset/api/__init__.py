"""The platform, contexts, queues, programs and kernels, with their error codes."""
