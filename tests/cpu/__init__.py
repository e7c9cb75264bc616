"""Tests of the CPU runtime: memory layouts, allocation and threads."""
