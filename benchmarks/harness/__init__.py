"""Command-line options, timing, result validation and process isolation."""
