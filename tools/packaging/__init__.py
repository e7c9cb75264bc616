"""Checks that the distributions build, install and pass the tests."""
