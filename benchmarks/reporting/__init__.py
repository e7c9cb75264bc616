"""Tables, targets, JSON output and charts for the benchmark results."""
