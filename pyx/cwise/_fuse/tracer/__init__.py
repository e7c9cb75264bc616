"""Records ops as lazy arrays, and materializes them when a value is required.

Each module imports only modules below it; `tests/test_layers.py` lists the order.
"""
