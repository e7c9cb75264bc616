"""Measures the time of each source line for `cwise.profile`.

`site_timer` receives the events of `sys.monitoring`, and `session` subscribes it to them.
`line_profiler` sums the times by line, and `reasons` explains the time spent outside cwise.
"""
