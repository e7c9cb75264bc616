"""Compiles a Program: dead code elimination, register allocation and vector code generation.

A register is a temporary that holds one block of elements. Consecutive array instructions are
combined into a vector program where possible; `vector_program_abi.pxd` defines those, and their
accumulator and locals.
"""
from libcpp.vector cimport vector

from cwise._cpu.codegen.program cimport COMPUTE
from cwise._ir.lowered_op cimport Instruction, unwrap_kernel
from cwise._kernels.loops.abi cimport Kernel
from cwise._kernels.loops.vector_program_abi cimport (
    ALL_MASKS, END, LOAD, LOCAL, MAX_LOCAL_COUNT, MAX_VECTOR_OP_COUNT, NO_OPERAND, ON_LOCAL_MASK,
    ON_SCALARS, READ, SCALAR, SPILL, STORE, STORE_MASKED_4, STORE_MASKED_8, WRITE, OperandAccess,
    VectorInstruction,
)
from cwise._kernels.simd.bit_scan cimport count_trailing_zeros

from cwise._kernels import HAS_MASKED_STORE, KERNELS, SUPERINSTRUCTIONS

cdef enum:
    FIRST_LOCAL_SLOT = -2  # local i has the slot FIRST_LOCAL_SLOT - i
    # Vector instructions per Instruction, including half of a program's header and END.
    MAX_CODE_LENGTH_PER_INSTRUCTION = 5
    MASKED_STORE_CODE_LENGTH = 2  # extra, if one Instruction is a vector program to apply a mask

cdef double MEMORY_NS_PER_BYTE = 0.007  # from the outer caches of a Zen 5
cdef bint isa_has_masked_store = HAS_MASKED_STORE
cdef Kernel vector_program_kernel = unwrap_kernel(KERNELS["vector_program", "any"])

# superinstructions[a][b] is the opcode that executes a and then b, or 0. Rows vary in length.
cdef vector[vector[short]] superinstructions
for _first, _second, _combined in SUPERINSTRUCTIONS:
    superinstructions.resize(max(superinstructions.size(), _first + 1))
    superinstructions[_first].resize(max(superinstructions[_first].size(), _second + 1))
    superinstructions[_first][_second] = _combined

# Each list links, through `Instruction.next`, dead values whose registers can be reused.
cdef struct RegisterAllocator:
    int first_slot
    Instruction* free_list
    # Freed at the end of the current vector program, which rereads them for each element group.
    Instruction* deferred_free_list

# The state of code generation for one vector program.
cdef struct VectorEmitter:
    VectorInstruction* cursor  # the next instruction to write
    VectorInstruction* last_opcode  # the latest instruction whose opcode is executed
    int free_local_mask


cdef inline bint is_executed(const Instruction* instruction) noexcept:
    """Return whether `instruction` is a live kernel call or check, rather than dead or an input."""
    return instruction.phase_mask and (instruction.kernel != NULL or instruction.arity)


cdef inline void analyze_liveness(Program program) noexcept:
    """Set `phase_mask`, `use_count` and `last_use`, and link the array instructions by `next`."""
    cdef Instruction* instructions = program.instructions.data()
    cdef Instruction* successor = NULL
    cdef Instruction* instruction
    cdef Instruction* source
    cdef int i, k
    if program.mask >= 0:
        instruction = &instructions[program.mask]
        instruction.phase_mask, instruction.last_use = COMPUTE, program.instructions.size()
    for i in reversed(range(<int>program.instructions.size())):
        instruction = &instructions[i]
        if not is_executed(instruction):
            continue
        for k in range(instruction.arity):
            source = &instructions[instruction.sources[k]]
            source.phase_mask |= instruction.phase_mask
            source.use_count += 1
            source.last_use = max(source.last_use, i)
        if not instruction.is_constant:
            instruction.next, successor = successor, instruction


cdef inline bint has_only_mask_operands(const Instruction* instruction) noexcept:
    return instruction.opcode_set.mask_operand == ALL_MASKS


cdef inline Instruction* find_vector_program_end(Instruction* first) noexcept:
    """Return the last instruction that can share a vector program with `first`, or `first`.

    Instructions on masks alone are switched to the OpcodeSet for that program's lane size.
    """
    cdef Instruction* instruction = first
    cdef Instruction* last = first
    cdef int lane_size = 0, _length
    for _length in range(MAX_VECTOR_OP_COUNT):
        if not (
            instruction and instruction.opcode_set and instruction.phase_mask == first.phase_mask
        ):
            break
        if not has_only_mask_operands(instruction):
            if lane_size and lane_size != instruction.opcode_set.lane_size:
                break
            lane_size = instruction.opcode_set.lane_size
        last, instruction = instruction, instruction.next
    if not lane_size:  # all operands are masks, for which the byte kernels are faster
        return first
    instruction = first
    while instruction != last.next:
        instruction.opcode_set += instruction.opcode_set.lane_size != lane_size
        instruction = instruction.next
    return last


cdef inline bint is_mask_operand(const Instruction* instruction, int operand) noexcept:
    return instruction.opcode_set.mask_operand == operand or has_only_mask_operands(instruction)


cdef inline int find_accumulator_operand(const Instruction* instruction, int value) noexcept:
    """Return the index of an operand that can read `value` from the accumulator, or -1."""
    cdef int k
    for k in range(instruction.arity):
        if instruction.sources[k] == value and instruction.opcode_set.opcodes[k][0]:
            return k
    return -1


cdef inline int choose_operand_to_load(
    const Instruction* instructions, const Instruction* instruction
) noexcept:
    """Return the index of the operand to load into the accumulator, preferably not a constant."""
    cdef int k
    for k in range(instruction.arity):
        if (
            not instructions[instruction.sources[k]].is_constant
            and instruction.opcode_set.opcodes[k][0]
        ):
            return k
    return 0


cdef inline void allocate_slot(
    Program program, RegisterAllocator* registers, Instruction* instruction
) noexcept:
    if instruction.output_index >= 0:
        instruction.slot = program.inputs.size() + instruction.output_index
    elif instruction.kernel:
        program.register_phase_mask |= instruction.phase_mask
        if registers.free_list:
            instruction.slot = registers.free_list.slot
            registers.free_list = registers.free_list.next
        else:
            instruction.slot = registers.first_slot + program.register_count
            program.register_count += 1


cdef inline void resolve_sources(
    Instruction* instructions, int index, int first_register_slot, Instruction** free_list
) noexcept:
    """Replace the sources of instruction `index` by slots, and free the registers it uses last."""
    cdef Instruction* source
    cdef int k
    for k in range(instructions[index].arity):
        source = &instructions[instructions[index].sources[k]]
        if source.last_use == index and source.slot >= first_register_slot:
            source.last_use, source.next, free_list[0] = -1, free_list[0], source
        instructions[index].sources[k] = source.slot


cdef inline void emit_operand(
    VectorEmitter* emitter, const Instruction* value, OperandAccess access
) noexcept:
    if value.slot <= FIRST_LOCAL_SLOT:
        emitter.cursor.access, emitter.cursor.slot = LOCAL, FIRST_LOCAL_SLOT - value.slot
    else:
        emitter.cursor.access, emitter.cursor.slot = access, value.slot
    emitter.cursor.itemsize = value.itemsize
    emitter.cursor += 1


cdef inline void emit_opcode(VectorEmitter* emitter, size_t opcode) noexcept:
    """Begin a vector instruction, merging it with the previous one if a superinstruction exists."""
    cdef size_t previous = emitter.last_opcode.opcode
    emitter.cursor.opcode = opcode
    if (
        previous < superinstructions.size()
        and opcode < superinstructions[previous].size()
        and superinstructions[previous][opcode]
    ):
        emitter.last_opcode.opcode = superinstructions[previous][opcode]
    else:
        emitter.last_opcode = emitter.cursor


cdef inline void emit_op(
    VectorEmitter* emitter, const Instruction* instructions, int index, int accumulator_value
) noexcept:
    """Emit instruction `index`, after a load if it cannot use `accumulator_value` as an operand."""
    cdef const Instruction* instruction = &instructions[index]
    cdef const Instruction* source
    cdef bint is_scalar
    cdef int accumulator_operand = find_accumulator_operand(instruction, accumulator_value)
    cdef int variant = ON_SCALARS, k
    if accumulator_operand < 0:
        accumulator_operand = choose_operand_to_load(instructions, instruction)
        source = &instructions[instruction.sources[accumulator_operand]]
        emit_opcode(
            emitter,
            LOAD if source.slot <= FIRST_LOCAL_SLOT
            else instruction.opcode_set.loads[accumulator_operand],
        )
        emit_operand(emitter, source, READ)
    for k in range(instruction.arity):
        source = &instructions[instruction.sources[k]]
        if is_mask_operand(instruction, k) and k != accumulator_operand:
            variant |= ON_LOCAL_MASK if source.slot <= FIRST_LOCAL_SLOT else 0
        elif k != accumulator_operand and not source.is_constant:
            variant &= ~ON_SCALARS
        if source.slot <= FIRST_LOCAL_SLOT and source.last_use == index:
            emitter.free_local_mask |= 1 << FIRST_LOCAL_SLOT - source.slot
    emit_opcode(emitter, instruction.opcode_set.opcodes[accumulator_operand][variant])
    for k in range(instruction.arity):
        if k != accumulator_operand:
            is_scalar = variant & ON_SCALARS and not is_mask_operand(instruction, k)
            emit_operand(
                emitter, &instructions[instruction.sources[k]], SCALAR if is_scalar else READ
            )
    if instruction.arity == 1:
        emitter.cursor.access = NO_OPERAND
        emitter.cursor += 1


cdef inline bint can_use_masked_store(Program program, const Instruction* instruction) noexcept:
    """Return whether `instruction` is a masked program's only output and can apply the mask."""
    return (
        program.mask >= 0
        and instruction.output_index >= 0
        and program.outputs.size() == 1
        and isa_has_masked_store
        and instruction.opcode_set
        and instruction.itemsize == instruction.opcode_set.lane_size
        and not instruction.use_count  # otherwise the mask may depend on it
    )


cdef inline void emit_store(
    Program program, RegisterAllocator* registers, VectorEmitter* emitter, int index, int last
) noexcept:
    """Store the result of instruction `index`, unless its only use reads the accumulator.

    `last` is the index of the last instruction of the vector program.
    """
    cdef Instruction* instructions = program.instructions.data()
    cdef Instruction* instruction = &instructions[index]
    cdef bint is_local = instruction.output_index < 0 and instruction.last_use <= last
    cdef const Instruction* only_use = (
        &instructions[instruction.last_use] if is_local and instruction.use_count == 1 else NULL
    )
    cdef int local_index
    if only_use and only_use == instruction.next and find_accumulator_operand(only_use, index) >= 0:
        return
    if is_local and emitter.free_local_mask:
        local_index = count_trailing_zeros(emitter.free_local_mask)
        instruction.slot = FIRST_LOCAL_SLOT - local_index
        emitter.free_local_mask ^= 1 << local_index
        emit_opcode(emitter, SPILL if only_use and only_use == instruction.next.next else STORE)
        emit_operand(emitter, instruction, WRITE)
        return
    allocate_slot(program, registers, instruction)
    if can_use_masked_store(program, instruction):
        program.has_masked_store = True
        emit_opcode(emitter, STORE_MASKED_4 if instruction.itemsize == 4 else STORE_MASKED_8)
        emit_operand(emitter, instruction, WRITE)
        emit_operand(emitter, &instructions[program.mask], READ)
    else:
        instruction.supports_nontemporal_store = (
            instruction.itemsize == instruction.opcode_set.lane_size and not instruction.use_count
        )
        emit_opcode(emitter, instruction.opcode_set.store)
        emit_operand(emitter, instruction, WRITE)


cdef inline int schedule_vector_program(
    Program program, RegisterAllocator* registers, int index, int last
) except -1:
    """Schedule the array instructions from `index` through `last` as one vector program."""
    cdef Instruction* instructions = program.instructions.data()
    cdef VectorInstruction* header = program.vector_code.data() + program.vector_code_length
    cdef VectorEmitter emitter = VectorEmitter(header + 1, header, (1 << MAX_LOCAL_COUNT) - 1)
    cdef Instruction* instruction
    cdef int previous = -1
    header[0] = VectorInstruction(END, NO_OPERAND, 0, instructions[index].opcode_set.lane_size)
    while previous != last:
        emit_op(&emitter, instructions, index, previous)
        emit_store(program, registers, &emitter, index, last)
        resolve_sources(instructions, index, registers.first_slot, &registers.deferred_free_list)
        previous, index = index, instructions[index].next - instructions if index != last else last
    emit_opcode(&emitter, END)
    emitter.cursor.access = NO_OPERAND
    program.vector_code_length = emitter.cursor + 1 - program.vector_code.data()
    program.vector_programs.push_back(instructions[last])
    instruction = &program.vector_programs.back()
    instruction.kernel, instruction.data = vector_program_kernel, header
    instruction.is_vector_program = True
    program.schedule.push_back(instruction)
    while registers.deferred_free_list:
        instruction = registers.deferred_free_list
        registers.deferred_free_list = instruction.next
        instruction.next, registers.free_list = registers.free_list, instruction
    return 0


cdef inline bint is_only_vector_op(Program program, const Instruction* instruction) noexcept:
    """Return whether `instruction` is the only array instruction, and fits a vector program."""
    return (
        program.schedule.size() == <size_t>program.scalar_instruction_count
        and not instruction.next
        and program.mask < 0
        and instruction.opcode_set
        and not has_only_mask_operands(instruction)
    )


cdef inline int schedule_scalar_instructions(Program program) except -1:
    """Schedule the scalar instructions, give each a slot, and return the first register slot."""
    cdef int first_slot = program.inputs.size() + program.outputs.size(), k
    cdef Instruction* instruction
    cdef size_t i
    for i in range(program.instructions.size()):
        instruction = &program.instructions[i]
        if is_executed(instruction) and instruction.is_constant:
            instruction.slot = first_slot + program.constant_count
            program.constant_count += 1
            for k in range(instruction.arity):
                instruction.sources[k] = program.instructions[instruction.sources[k]].slot
            program.schedule.push_back(instruction)
    program.scalar_instruction_count = program.schedule.size()
    return first_slot + program.constant_count


cdef int compile_program(Program program) except -1:
    """Fill in `program.schedule`. No instruction may be added afterwards."""
    cdef int count = program.instructions.size(), last_scheduled = -1, i
    cdef Instruction* instructions = program.instructions.data()
    cdef Instruction* instruction
    # The schedule points into `vector_programs` and `vector_code`, so they must not reallocate.
    program.schedule.reserve(count)
    program.vector_programs.reserve(count // 2 + 1)
    program.vector_code.resize(MAX_CODE_LENGTH_PER_INSTRUCTION * count + MASKED_STORE_CODE_LENGTH)
    analyze_liveness(program)
    cdef RegisterAllocator registers = RegisterAllocator(
        schedule_scalar_instructions(program), NULL, NULL
    )
    for i in range(count):
        instruction = &instructions[i]
        if instruction.is_constant or not instruction.phase_mask:
            continue
        # Outputs and inputs, whose arity is 0, also cost memory traffic.
        program.cost += instruction.cost + (
            (instruction.output_index >= 0 or not instruction.arity)
            * MEMORY_NS_PER_BYTE * instruction.itemsize
        )
        program.max_itemsize = max(program.max_itemsize, instruction.itemsize)
        if not instruction.arity or i <= last_scheduled:
            continue
        program.phase_mask |= instruction.phase_mask
        last_scheduled = find_vector_program_end(instruction) - instructions
        if last_scheduled > i or can_use_masked_store(program, instruction):
            schedule_vector_program(program, &registers, i, last_scheduled)
        elif is_only_vector_op(program, instruction):
            # Blocks run the op's kernel. Only `planning/direct_rows.pxd` uses the vector program.
            schedule_vector_program(program, &registers, i, i)
            program.schedule[program.scalar_instruction_count] = instruction
            instruction.supports_nontemporal_store = False
        else:
            allocate_slot(program, &registers, instruction)
            resolve_sources(instructions, i, registers.first_slot, &registers.free_list)
            program.schedule.push_back(instruction)
    return 0
