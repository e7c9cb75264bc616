"""Runs a compiled program: broadcasting, result allocation and error reporting.

`codegen/program.pxd` defines the phases VALIDATE, COMPUTE and SPECULATE.
"""
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

cimport numpy as cnp

from cwise._cpu.codegen.program cimport COMPUTE, SPECULATE, VALIDATE
from cwise._cpu.planning.execution_plan cimport plan_and_run, reset_accesses
from cwise._cpu.planning.lookup_table cimport MIN_LOOKUP_ELEMENT_COUNT, try_build_lookup_program
from cwise._cpu.profiling cimport read_profile_clock, report_pass
from cwise._cpu.runtime.allocator cimport allocate_result
from cwise._cpu.runtime.elementwise_loop cimport Access
from cwise._ir.layout cimport IterationSpace, broadcast_operands, order_axes, overlaps_itself
from cwise._ops.operand cimport (
    BOOL, TYPE_MASK, WEAK_INT, bind_array, bind_operand, get_dtype, make_shape_tuple,
)

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    int check_writable "PyArray_FailUnlessWriteable"(
        cnp.ndarray array, const char* name
    ) except -1

cdef enum:
    STACK_OPERAND_COUNT = 8


cdef int bind_output(object out, Operand* operand, str name) except -1:
    """Bind `out` to `operand`, or return False if `out` needs conversion.

    If `out` is None, `execute_program` allocates the result.
    """
    if out is None:
        operand.array = NULL
        operand.ndim = 0
        return True
    if type(out) is not cnp.ndarray or not bind_array(<cnp.ndarray>out, operand):
        return False
    if not cnp.PyArray_ISWRITEABLE(<cnp.ndarray>out):
        raise ValueError(f"{name}: out is read-only")
    check_writable(<cnp.ndarray>out, b"out")  # warns for a result of `np.broadcast_arrays`
    return True


cdef int bind_mask(object where, Operand* operand, bint has_out, str name) except -1:
    """Bind `where` to `operand`, or return False if `where` needs conversion."""
    if not has_out:
        raise TypeError(
            f"{name}: where requires out, or unselected elements would be uninitialized"
        )
    return (
        bind_operand(where, operand) and operand.type_code < WEAK_INT
        and operand.type_code & TYPE_MASK == BOOL
    )


cdef inline void prepare_in_place_operands(
    Program program, const Operand* operands, Access* accesses
) noexcept:
    """Buffer each input that is also an output, if it is read after that output is computed."""
    cdef int input_count = program.inputs.size(), i, k
    cdef const Operand* output
    for k in range(<int>program.outputs.size()):
        output = &operands[input_count + k]
        for i in range(input_count):
            if operands[i].array and operands[i].data == output.data:
                accesses[input_count + k].is_nontemporal = False
                if program.instructions[program.inputs[i]].last_use > program.outputs[k]:
                    accesses[i].is_direct = False


cdef int raise_check_error(
    Program program, IterationSpace* space, Operand* operands, Access* accesses
) except -1:
    """Raise the error of the first failing check, for its first failing element in C order."""
    cdef vector[Py_ssize_t] positions = vector[Py_ssize_t](len(program.checks), -1)
    cdef int axis
    for axis in range(space.ndim):
        space.order[axis] = space.ndim - 1 - axis
    reset_accesses(program, accesses, VALIDATE)
    plan_and_run(
        program, space, operands, accesses, VALIDATE, is_serial=True,
        first_failures=positions.data(),
    )
    failures = [i for i in range(len(program.checks)) if positions[i] >= 0]
    if not failures:
        raise RuntimeError(
            "an input changed during the call: a check failed, but passed when it was repeated"
        )
    check_index = failures[0]
    name, check, shape = program.checks[check_index]
    iteration_shape = make_shape_tuple(space.ndim, space.shape)
    raise check.create_error(
        name, positions[check_index], iteration_shape, iteration_shape if shape is None else shape
    )


cdef object execute_program(Program program, Operand* operands, int phase_mask, str name):
    """Run the phases in `phase_mask`. `operands` holds the inputs and then the outputs.

    Return the output, or a list if there are several. If a check fails, no `out` array is modified.
    The caller must have copied each input that `_compiler/hazards` classifies as OVERWRITTEN.
    """
    cdef IterationSpace space
    cdef Access stack_accesses[STACK_OPERAND_COUNT]
    cdef vector[Access] heap_accesses
    cdef Access* accesses = stack_accesses
    cdef int input_count = program.inputs.size()
    cdef int operand_count = input_count + program.outputs.size()
    cdef int i, thread_count = 1
    cdef bint has_out = False, is_serial = False
    cdef int64_t start_ns = read_profile_clock(), allocated_ns
    if operand_count > STACK_OPERAND_COUNT:
        heap_accesses.resize(operand_count)
        accesses = heap_accesses.data()
    broadcast_operands(&space, operands, input_count, operand_count, name)
    if not space.is_flat:
        order_axes(&space, operands, operand_count)

    results = [] if operand_count > input_count + 1 else None
    for i in range(input_count, operand_count if phase_mask & COMPUTE else input_count):
        if operands[i].array:
            result = <object>operands[i].array
            has_out = True
            is_serial |= overlaps_itself(&operands[i])
        else:
            result = allocate_result(&space, get_dtype(program.output_types[i - input_count]))
            bind_array(<cnp.ndarray>result, &operands[i])
        if operand_count > input_count + 1:
            (<list>results).append(result)
        else:
            results = result
    allocated_ns = read_profile_clock()

    if space.size >= MIN_LOOKUP_ELEMENT_COUNT and phase_mask & COMPUTE:
        program = try_build_lookup_program(program, operands, accesses)
    if program.checks is None:
        phase_mask &= COMPUTE
    if space.size and has_out and phase_mask & VALIDATE:
        reset_accesses(program, accesses, VALIDATE)
        thread_count = plan_and_run(
            program, &space, operands, accesses, VALIDATE, is_serial=False, first_failures=NULL
        )
        phase_mask = COMPUTE
    elif space.size and phase_mask == VALIDATE | COMPUTE and not program.has_unsignaled_checks:
        reset_accesses(program, accesses, COMPUTE)
        speculative_thread_count = plan_and_run(
            program, &space, operands, accesses, COMPUTE | SPECULATE, is_serial=False,
            first_failures=NULL,
        )
        if speculative_thread_count:
            thread_count, phase_mask = speculative_thread_count, 0
    if space.size and phase_mask and thread_count:
        reset_accesses(program, accesses, phase_mask)
        if has_out and phase_mask & COMPUTE:
            prepare_in_place_operands(program, operands, accesses)
        thread_count = plan_and_run(
            program, &space, operands, accesses, phase_mask, is_serial, first_failures=NULL
        )
    if not thread_count:
        raise_check_error(program, &space, operands, accesses)
    report_pass(name, space.size, thread_count, start_ns, allocated_ns)
    return results
