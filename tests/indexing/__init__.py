"""Tests of the gathers, scans, searches and scatters."""
