cimport numpy as cnp

from cwise._ir.node cimport Shape

cdef enum:
    MAX_MAP_AXES = 16

# An affine map from the indices of a domain to numbers: index `i` maps to `offset + dot(i, steps)`.
# The numbers are usually positions in the C order of a source array. An axis along which the map is
# constant has length 1 and step 0, so equal maps have equal fields.
cdef struct IndexMap:
    int ndim
    Py_ssize_t offset
    cnp.npy_intp lengths[MAX_MAP_AXES]
    cnp.npy_intp steps[MAX_MAP_AXES]

# A way to divide a domain, so that a map that is not affine becomes affine on each piece.
cdef enum SplitKind:
    NO_SPLIT
    CUT  # two pieces: the indices before `Split.index`, and the others
    FACTOR  # one piece, in which the axis becomes two; the inner one has length `Split.index`
    UNROLL  # one piece for each index

cdef struct Split:
    SplitKind kind
    int axis
    Py_ssize_t index


cdef void compute_c_steps(Shape shape, int ndim, cnp.npy_intp* steps) noexcept
cdef IndexMap make_identity_map(Shape shape) noexcept
cdef bint is_identity_map(const IndexMap* index_map, Shape shape) noexcept
cdef IndexMap slice_map(
    const IndexMap* index_map, int axis, Py_ssize_t start, Py_ssize_t stop
) noexcept
cdef IndexMap factor_map(const IndexMap* index_map, int axis, Py_ssize_t inner_length) noexcept
cdef bint compose_map(
    const IndexMap* index_map, Shape shape, const cnp.npy_intp* steps, IndexMap* result,
    Split* split,
) noexcept
