"""Builds, compiles and caches the programs of kernel calls that the CPU runs."""
