"""Runs third-party test suites with their functions decorated by `cw.fuse`."""
