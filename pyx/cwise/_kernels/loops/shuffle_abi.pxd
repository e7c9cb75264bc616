# The shapes that the kernels of `shuffles.pxd` vectorize, which the planner also needs.
cdef enum:
    SEGMENT_BYTES = 16  # rows of at least this size are transposed with vectors at any row stride
    MAX_PACKED_WIDTH = 4  # so are rows of up to this many elements with no padding between them
    PAGE_BYTES = 4096  # shorter padding lies on the pages of the adjacent rows, so it is readable
