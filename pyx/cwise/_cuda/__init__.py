"""The CUDA back end for element-wise ops. It is imported on the first call with a GPU array.

`executor` partitions a graph into fusion groups, each of which is one kernel, and `group_runner`
runs them with plans from `plan_cache`. `codegen` lowers a group to CUDA statements, `kernel_source`
wraps those in a kernel specialized for the operands' layouts, and `launch` compiles and launches
the kernel through CuPy.
"""
