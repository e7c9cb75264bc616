"""Support for external arrays: arrays of other libraries, and subclasses of ndarray.

Each `ArrayKind` has a module, which is imported on first use. The module's `run_op` executes one
element-wise op: it unwraps the operands of its kind, passes the request back to `dispatch`, and
wraps the result. Its optional `ADAPTER_CLASS` decides which ops on those arrays `cw.fuse` may fuse.
"""
