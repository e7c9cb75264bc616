"""Tests of the accuracy tools and the generated files."""
