# Plans a run that reads rows with short padding between them, as in `u[1:-1, 2:]`, as one
# contiguous range. The kernels then also compute results for the padding, which are never stored.
from cwise._cpu.runtime.elementwise_loop cimport (
    BLOCK_GRANULARITY, BUFFERED, CONTIGUOUS, PITCHED, ROW_CONTIGUOUS, SCALAR, Access, ExecutionPlan,
    PitchedLayout,
)
from cwise._ir.layout cimport Axis
from cwise._kernels.loops.shuffle_abi cimport PAGE_BYTES

cdef enum:
    MAX_ITEMSIZE = 16
    MAX_PITCHED_ROW_LENGTH = 4096  # the tails of longer rows cost less than copying the result
    MAX_PADDED_SIZE_PERCENT = 175  # the size with padding, relative to the size without


cdef inline bint derive_pitched_layout(
    PitchedLayout* layout, const Access* access, Py_ssize_t element_count
) noexcept:
    """Fill in `layout` from the input `access`. Return False if it has no suitable padded rows."""
    cdef const Axis* axes = access.axes
    cdef Py_ssize_t last_offset = 0
    cdef int k
    if not (access.mode > CONTIGUOUS and access.is_native_aligned and 2 <= access.axis_count <= 3):
        return False
    if axes[0].stride != access.itemsize or axes[0].length > MAX_PITCHED_ROW_LENGTH:
        return False
    for k in range(3):
        if k == access.axis_count:
            layout.lengths[k], layout.pitches[k] = 1, layout.pitches[1] * layout.lengths[1]
            break
        layout.lengths[k], layout.pitches[k] = axes[k].length, axes[k].stride // access.itemsize
        if k and not (
            axes[k].stride % axes[k - 1].stride == 0
            and axes[k - 1].stride * axes[k - 1].length <= axes[k].stride
        ):
            return False
        last_offset += (axes[k].length - 1) * axes[k].stride
    layout.size = last_offset // access.itemsize + 1
    layout.plane_size = (layout.lengths[1] - 1) * layout.pitches[1] + layout.lengths[0]
    layout.skips_plane_padding = layout.pitches[2] - layout.plane_size >= PAGE_BYTES // MAX_ITEMSIZE
    return layout.size <= element_count * (MAX_PADDED_SIZE_PERCENT / 100.0)


cdef inline bint compute_pitched_strides(Access* access, const PitchedLayout* layout) noexcept:
    """Set `access.strides`. Return False if the operand's axes or byte order are incompatible."""
    cdef Axis flat_axis = Axis(
        layout.lengths[0] * layout.lengths[1] * layout.lengths[2], access.itemsize
    )
    cdef const Axis* axis = &flat_axis if access.mode == CONTIGUOUS else access.axes
    cdef Py_ssize_t inner_length = 1  # the product of the layout's lengths within `axis` so far
    cdef int k
    for k in range(3):
        access.strides[k] = axis.stride * inner_length
        inner_length *= layout.lengths[k]
        if inner_length > axis.length:
            return False
        if inner_length == axis.length and k < 2 and layout.lengths[k + 1] > 1:
            axis, inner_length = axis + 1, 1
    return inner_length == axis.length and not access.is_byteswapped


cdef inline bint can_read_directly(const ExecutionPlan* plan, int index) noexcept:
    """Return whether operand `index` is an input that is contiguous in the pitched layout."""
    cdef const Access* access = &plan.operands[index]
    cdef const PitchedLayout* layout = &plan.pitched_layout
    cdef int k
    for k in range(3):
        if layout.lengths[k] > 1 and access.strides[k] != layout.pitches[k] * access.itemsize:
            return False
    if (layout.pitches[1] - layout.lengths[0]) * access.itemsize >= PAGE_BYTES:
        return False
    # The mask needs a copy: it is read while the outputs are stored, and may alias one of them.
    return access.is_native_aligned and index < plan.input_count and index != plan.mask_slot


cdef inline bint try_pitched_layout(ExecutionPlan* plan) noexcept:
    """Switch `plan` to a pitched layout and return True, if that copies fewer operands."""
    cdef Access* access
    cdef int saved_copy_count = 0, i
    for i in range(plan.input_count):
        if derive_pitched_layout(&plan.pitched_layout, &plan.operands[i], plan.size):
            break
    else:
        return False
    cdef bint has_tails = plan.pitched_layout.lengths[0] % BLOCK_GRANULARITY != 0
    for i in range(plan.operand_count):
        access = &plan.operands[i]
        if access.mode <= SCALAR:
            continue
        if not compute_pitched_strides(access, &plan.pitched_layout):
            return False
        saved_copy_count += access.mode == BUFFERED or access.mode == ROW_CONTIGUOUS and has_tails
        saved_copy_count -= not can_read_directly(plan, i)
    if saved_copy_count <= 0:
        return False
    for i in range(plan.operand_count):
        access = &plan.operands[i]
        if access.mode > SCALAR:
            access.is_direct = can_read_directly(plan, i)
            access.mode = CONTIGUOUS if access.is_direct else PITCHED
    plan.size, plan.has_row_operands = plan.pitched_layout.size, False
    return True
