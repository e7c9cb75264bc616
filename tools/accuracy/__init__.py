"""Reference implementations, input sampling and error measurement for the ops."""
