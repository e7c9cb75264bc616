"""The workloads implemented in the libraries that cwise is compared with."""
