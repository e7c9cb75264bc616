"""Runs one op on ndarrays and scalars, with a program compiled once for each type signature."""
from cwise._compiler.hazards cimport OVERWRITTEN, classify_overlap, copy_preserving_broadcast
from cwise._cpu.codegen.program cimport COMPUTE, NO_PREDICATE, VALIDATE
from cwise._cpu.codegen.program_compiler cimport compile_program
from cwise._cpu.elementwise_executor cimport bind_mask, bind_output, execute_program
from cwise._cpu.fast_path cimport run_fast_path
from cwise._ir.lowered_op cimport MAX_CHECKS, LoweredOp
from cwise._ir.operation cimport NO_MASK, NO_TYPE, get_requested_type
from cwise._ops.operand cimport (
    MAX_OPERANDS, SCALAR_FLAG, bind_operand, get_itemsize, preserve_long_long,
)

from cwise._ir.instruction_builder import lower_store
from cwise._ops.python_ints import convert_out_of_range_ints


cdef Program get_op_program(
    Operation operation, Specialization specialization, const Operand* operands,
    int requested_type, int out_type, int mask_type_code,
):
    """Return the program of `specialization`, compiling it on first use.

    The other arguments must be those that were passed to `get_specialization`.
    """
    if specialization.program is not None:
        return <Program>specialization.program
    cdef LoweredOp lowered_op = (
        specialization.lowered_op or operation.lower(operands, requested_type)
    )
    cdef Program program = Program()
    cdef int values[MAX_OPERANDS]
    cdef int check_flags[MAX_CHECKS]
    cdef int i, result, predicate = NO_PREDICATE
    for i in range(operation.arity):
        values[i] = program.add_input(
            get_itemsize(operands[i].type_code), operands[i].type_code >= SCALAR_FLAG
        )
    if mask_type_code != NO_MASK:
        predicate = program.mask = program.add_input(1, mask_type_code & SCALAR_FLAG)
    result = program.add_op(lowered_op, values, check_flags)
    for i, check in enumerate(lowered_op.checks):
        program.add_check(check_flags[i], predicate, (operation.name, check, None))
    if out_type == NO_TYPE:
        out_type = lowered_op.result_type
    elif out_type != lowered_op.result_type:
        result = program.add_op(
            lower_store(operation.name, lowered_op.result_type, out_type), &result, check_flags
        )
    program.add_output(result, out_type)
    compile_program(program)
    specialization.program = program
    return program


cdef list copy_overwritten_inputs(Operand* operands, int input_count):
    """Bind a copy of each input that the output could overwrite. Keep the returned copies alive."""
    cdef list copies = None
    cdef int i
    for i in range(input_count):
        if operands[i].array and operands[i].ndim:
            if classify_overlap(&operands[i], &operands[input_count]) == OVERWRITTEN:
                copy = copy_preserving_broadcast(<object>operands[i].array)
                bind_operand(copy, &operands[i])
                copies = [copy, *(copies or ())]
    return copies


cdef object run_single_op(Program program, Operand* operands, int arity, str name):
    """Run an op's program. `operands` holds its inputs, then any mask, then its output."""
    cdef Operand* output = &operands[program.inputs.size()]
    cdef bint has_out = output.array != NULL
    result = run_fast_path(program, operands, name)
    if result is not None:
        return result
    _copies = copy_overwritten_inputs(operands, program.inputs.size()) if has_out else None
    result = execute_program(program, operands, VALIDATE | COMPUTE, name)
    return result if has_out or output.ndim else result[()]


cdef object call_op(Operation operation, first, second, third, out, dtype, where):
    """Return the result of `operation`, or NotImplemented if an argument needs conversion."""
    cdef Operand operands[MAX_OPERANDS + 2]
    cdef int arity = operation.arity, requested_type = get_requested_type(dtype)
    cdef bint is_masked = where is not True
    cdef Operand* output = &operands[arity + is_masked]
    if not (
        requested_type >= 0
        and bind_operand(first, &operands[0])
        and (arity < 2 or bind_operand(second, &operands[1]))
        and (arity < 3 or bind_operand(third, &operands[2]))
        and bind_output(out, output, operation.name)
        and (not is_masked or bind_mask(where, &operands[arity], out is not None, operation.name))
    ):
        return NotImplemented
    cdef int out_type = NO_TYPE if out is None else output.type_code
    cdef int mask_type_code = operands[arity].type_code if is_masked else NO_MASK
    cdef Specialization specialization = operation.get_specialization(
        operands, requested_type, out_type, mask_type_code
    )
    cdef Program program = get_op_program(
        operation, specialization, operands, requested_type, out_type, mask_type_code
    )
    if not specialization.lowered_op.accepts_python_ints(operands):
        inputs = convert_out_of_range_ints(
            operation.definition, specialization.lowered_op.operand_dtypes, (first, second, third)
        )
        return call_op(operation, inputs[0], inputs[1], inputs[2], out, dtype, where)
    result = run_single_op(program, operands, arity, operation.name)
    if out is None:
        return preserve_long_long(result, operation.definition, first, second, third, dtype)
    return result


def apply_op(Operation operation not None, *inputs, out=None, dtype=None, where=True):
    """Run `operation` on ndarrays and scalars, without dispatch or argument conversion."""
    inputs += (None, None)
    result = call_op(operation, inputs[0], inputs[1], inputs[2], out, dtype, where)
    if result is NotImplemented:
        input_types = ", ".join([type(x).__name__ for x in inputs[:operation.arity]])
        raise TypeError(
            f"{operation.name}: arguments must be ndarrays or scalars of supported dtypes, got "
            f"inputs ({input_types}), out={type(out).__name__}, where={type(where).__name__} "
            f"and dtype={dtype!r}"
        )
    return result
