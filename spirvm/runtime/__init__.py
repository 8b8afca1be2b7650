"""OpenCL's objects: device, context, queue, event, buffer, program and kernel."""
