"""The block interpreters, the thread pool and the allocator of result arrays."""
