# The interface between the CPU code generator and the vector program interpreter.
#
# A vector program runs several element-wise ops in one loop. It is code for an accumulator machine:
# an instruction takes one operand from the accumulator, which is a group of eight SIMD registers,
# and leaves its result there. The whole program runs on one group of elements, then on the next.
#
# The interpreter has the signature `Kernel` of `abi.pxd`, but other arguments: `operands` is the
# array of Slot, `data` is the array of VectorInstruction, and `strides` is a StreamingHints if the
# arrays exceed the caches, or else NULL.
from libc.stdint cimport uint64_t

cdef enum:
    MAX_VECTOR_OP_COUNT = 64  # ops in one program
    # Each op needs at most a load, two operands and a store. A store mask and END add two.
    MAX_INSTRUCTION_COUNT = 4 * MAX_VECTOR_OP_COUNT + 2
    MAX_LOCAL_COUNT = 16
    MAX_PREFETCH_COUNT = 12
    GROUP_BYTES = 512  # the size of the accumulator in the widest instruction set

# The fixed opcodes. `opcodes.py` numbers the others at build time.
cdef enum:
    END = 0
    LOAD = 1
    STORE = 2
    SPILL = 3  # stores a local that only the op after the next one reads
    STORE_MASKED_4 = 4  # stores the 4-byte lanes that a mask selects
    STORE_MASKED_8 = 5

# How an instruction accesses its operand.
cdef enum OperandAccess:
    NO_OPERAND
    SCALAR  # reads one vector of a slot that is constant over the block
    READ  # reads a group; the interpreter first extends a constant slot to that length
    WRITE
    LOCAL  # a temporary on the interpreter's stack; `slot` is its index among those

# An op takes one instruction for each operand besides the accumulator, and at least one. Only the
# first one's opcode is executed. A program begins with a header whose `itemsize` is the lane size.
cdef struct VectorInstruction:
    int opcode
    OperandAccess access
    int slot
    int itemsize

cdef struct StreamingHints:
    int prefetch_count
    uint64_t nontemporal_mask  # bit i is set if stores to slot i should bypass the cache
    # Arrays to prefetch, with elements of the lane size. The interpreter appends its inputs.
    const char* prefetch_addresses[MAX_PREFETCH_COUNT]

# The bits of an opcode variant, the second index of `OpcodeSet.opcodes`.
cdef enum:
    ON_SCALARS = 1  # every operand but the accumulator and a mask is a scalar
    ON_LOCAL_MASK = 2  # the mask is a local, in full lanes, instead of an array of bools

cdef enum:
    # As `mask_operand`: every operand is a mask, so the op fits a program of either lane size.
    # This OpcodeSet is for 4-byte lanes, and the next one in the array is for 8-byte lanes.
    ALL_MASKS = 3

# The opcodes that replace one kernel in a vector program. Elements narrower than a lane are
# widened to integers of the lane size.
cdef struct OpcodeSet:
    int lane_size  # in bytes
    int mask_operand  # the index of the operand that is a mask, ALL_MASKS, or -1
    int loads[3]  # for each operand, the opcode that loads it into the accumulator
    int opcodes[3][4]  # indexed by the operand in the accumulator and the variant; 0 if unsupported
    int store
