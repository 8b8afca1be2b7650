"""cl_intel_unified_shared_memory."""
