"""Numbers the opcodes of the vector program interpreter, and generates their Cython code.

`vector_program_abi.pxd` describes the machine, and `vector_program_loops.pyx.in` defines the
helpers that the generated code calls. The build runs this file by path, so it imports nothing from
cwise or NumPy. A `formula` is a `Formula` of `_ops/table.py`.

The storage format of an operand is "lanes" (one full lane for each element), "scalar" (one vector
for the whole block), or a name such as "uint8_in_int32" (narrow integers, widened when loaded).
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

LANE_SIZES = {"float32": 4, "float64": 8, "int32": 4, "int64": 8}
NARROW_DTYPES = ("int8", "uint8", "int16", "uint16")
VECTOR_INDICES = range(8)  # the accumulator consists of the vectors v0 to v7
EXPENSIVE_COST = 12  # a formula with at least this cost runs on four vectors at a time

# These match `vector_program_abi.pxd`.
ALL_MASKS = 3
ON_SCALARS, ON_LOCAL_MASK = 1, 2


class LaneFunction(NamedTuple):
    """A Cython expression on the vectors `x0` to `x2`. A dtype is narrow, or "" for full lanes."""

    name: str
    body: str
    operand_dtypes: tuple[str, ...]
    result_dtype: str = ""
    lane_size: int = 4
    accumulator_choices: int = 1  # how many leading operands may be the one in the accumulator
    mask_operand: int = -1  # the index of the operand that is a mask, ALL_MASKS, or -1
    is_expensive: bool = False
    finish: str = ""  # an expression that fixes up special cases in `result`


class MicroOp(NamedTuple):
    """One operation of an opcode. A superinstruction is an opcode with several."""

    kind: str
    name: str = ""  # the storage format of a load or store, or the LaneFunction to apply
    operand_formats: tuple[str, ...] = ()  # for "apply"; "" marks the accumulator


# The fixed opcodes, in the order of `vector_program_abi.pxd`.
END, LOAD, STORE = MicroOp("end"), MicroOp("load", "lanes"), MicroOp("store", "lanes")
SPILL = MicroOp("spill", "lanes")
STORE_MASKED = {size: MicroOp("store masked", f"int{8 * size}_t") for size in (4, 8)}

STORE_NONTEMPORAL = MicroOp("store", "lanes_nontemporal")


def get_storage_format(narrow_dtype: str, lane_size: int) -> str:
    return f"{narrow_dtype}_in_int{8 * lane_size}" if narrow_dtype else "lanes"


def create_function(formula: Any, dtype: str, c_types: Mapping[str, str]) -> LaneFunction:
    """Return the function that applies `formula` to lanes of `dtype`."""
    lane_size, (*operand_kinds, result_kind) = LANE_SIZES[dtype], formula.signature
    integer_dtype = f"int{8 * lane_size}"
    compute_dtype = integer_dtype if formula.half_precision_mode.name == "RAW_BITS" else dtype
    view = f"view[{c_types[compute_dtype]}]"
    arguments = ", ".join(
        f"{view}(x{i})" + " != 0" * (kind == "m") for i, kind in enumerate(operand_kinds)
    )
    body = f"{formula.family}.{formula.name}({arguments})"
    finish = f"{formula.family}.finish_{formula.name}({view}(result), {arguments})"
    accepts_either = len(operand_kinds) == 2 and (result_kind == "v" or dtype != integer_dtype)
    return LaneFunction(
        name=f"{formula.name}_{compute_dtype}",
        body=f"view[{integer_dtype}_t]({body}) & 1" if result_kind == "m" else body,
        operand_dtypes=tuple("uint8" * (kind == "m") for kind in operand_kinds),
        result_dtype="uint8" * (result_kind == "m"),
        lane_size=lane_size,
        accumulator_choices=len(operand_kinds) if accepts_either or "m" in operand_kinds else 1,
        mask_operand=formula.signature[:-1].find("m"),
        is_expensive=formula.cost >= EXPENSIVE_COST,
        finish=finish * formula.has_fixup,
    )


def create_mask_function(formula: Any, dtype: str, c_types: Mapping[str, str]) -> LaneFunction:
    """Return the function that applies a logical `formula` to masks, in lanes of `dtype`."""
    function = create_function(formula, dtype, c_types)
    arity = len(function.operand_dtypes)
    return function._replace(
        operand_dtypes=("uint8",) * arity, accumulator_choices=arity, mask_operand=ALL_MASKS
    )


def generate_conversions() -> Iterator[tuple[tuple[str, str], LaneFunction]]:
    """Yield the kernel key and the function of each cast, copy and quantization."""
    to_float = "convert[float](view[int32_t](x0))"
    dequantize = "dequantize_vector(view[int32_t](x0), x1, x2)"
    yield ("float32", "int32"), LaneFunction("to_float32", to_float, ("",))
    for size in (4, 8):
        yield (f"uint{8 * size}",) * 2, LaneFunction("copy", "x0", ("",), lane_size=size)
    for dtype in NARROW_DTYPES:
        quantize = f"quantize_vector(x0, x1, x2, <{dtype}_t>0)"
        yield ("float32", dtype), LaneFunction("to_float32", to_float, (dtype,))
        yield ("dequantize", dtype), LaneFunction("dequantize", dequantize, (dtype, "", ""))
        yield ("quantize", dtype), LaneFunction(f"quantize_{dtype}", quantize, ("", "", ""), dtype)


def create_apply_op(function: LaneFunction, accumulator_operand: int, variant: int) -> MicroOp:
    """Return the micro-op for `function`. `variant` combines ON_SCALARS and ON_LOCAL_MASK."""
    formats = ["scalar" if variant & ON_SCALARS else "lanes"] * len(function.operand_dtypes)
    bool_format = get_storage_format("uint8", function.lane_size)
    for i in range(len(formats)):
        if function.mask_operand in (i, ALL_MASKS):
            formats[i] = "lanes" if variant & ON_LOCAL_MASK else bool_format
    formats[accumulator_operand] = ""
    return MicroOp("apply", function.name, tuple(formats))


def emit_read(storage_format: str, variable: str) -> str:
    """Return the expression for vector `@` of the operand that `emit_bind` bound to `variable`."""
    if storage_format == "scalar":
        return f"scalar_{variable}"
    return f"load_{storage_format}({variable}, @, half_offset)"


def emit_bind(storage_format: str, variable: str, index: int) -> str:
    """Return the statement that binds `variable` to the operand of `instruction[index]`."""
    if storage_format == "scalar":
        return f"scalar_{variable} = load(<float*>instruction[{index}].data)"
    return f"{variable} = address_of_{storage_format}(instruction + {index}, offset)"


def unroll_line(line: str, vector_indices: Iterable[int] = VECTOR_INDICES) -> list[str]:
    """Return a copy of `line` for each vector index, with `@` replaced by that index."""
    return [line.replace("@", str(index)) for index in vector_indices]


class OpcodeTable:
    """Assigns an opcode to each tuple of micro-ops that the interpreter runs in one dispatch."""

    def __init__(self, formulas: Sequence[Any], c_types: Mapping[str, str]) -> None:
        self.by_kernel = dict(generate_conversions()) | {
            (formula.name, dtype): create_function(formula, dtype, c_types)
            for formula, dtype in product(formulas, LANE_SIZES)
            if formula.in_vector_program and dtype in formula.dtypes
        }
        for formula in formulas:
            if formula.combines_masks:
                # No kernel has the key "wide". That entry is reached as the successor of the first.
                for key, dtype in (("uint8", "int32"), ("wide", "int64")):
                    function = create_mask_function(formula, dtype, c_types)
                    self.by_kernel[formula.name, key] = function
        self.functions = {function.name: function for function in self.by_kernel.values()}
        self.narrow_formats = sorted({
            (dtype, function.lane_size)
            for function in self.by_kernel.values()
            for dtype in filter(None, (*function.operand_dtypes, function.result_dtype))
        })  # fmt: skip
        self.opcodes: dict[tuple[MicroOp, ...], int] = {}
        for micro_op in (END, LOAD, STORE, SPILL, *STORE_MASKED.values()):
            self.assign_opcode(micro_op)
        self.superinstructions = tuple(
            (
                self.assign_opcode(*pattern[:i]),
                self.assign_opcode(pattern[i]),
                self.assign_opcode(*pattern[: i + 1]),
            )
            for pattern in self.generate_patterns()
            for i in range(1, len(pattern))
        )
        # For each opcode that begins with STORE, the one that bypasses the cache instead.
        self.nontemporal_opcodes = {
            opcode: self.assign_opcode(STORE_NONTEMPORAL, *micro_ops[1:])
            for micro_ops, opcode in list(self.opcodes.items())
            if micro_ops[0] == STORE
        }
        self.opcode_sets = tuple(
            (key, self.create_opcode_set(function)) for key, function in self.by_kernel.items()
        )

    def assign_opcode(self, *micro_ops: MicroOp) -> int:
        """Return the opcode of `micro_ops`, allocating the next one if there is none yet."""
        return self.opcodes.setdefault(micro_ops, len(self.opcodes))

    def create_opcode_set(self, function: LaneFunction) -> tuple[object, ...]:
        """Return the fields of the `OpcodeSet` struct of `function`."""
        lane_size = function.lane_size
        loads = tuple(
            self.assign_opcode(MicroOp("load", get_storage_format(dtype, lane_size)))
            for dtype in (*function.operand_dtypes, "", "")[:3]
        )
        opcodes = [
            tuple(self.assign_opcode(create_apply_op(function, i, variant)) for variant in range(4))
            for i in range(function.accumulator_choices)
        ]
        opcodes += [(0, 0, 0, 0)] * (3 - function.accumulator_choices)
        store = MicroOp("store", get_storage_format(function.result_dtype, lane_size))
        return lane_size, function.mask_operand, loads, tuple(opcodes), self.assign_opcode(store)

    def generate_patterns(self) -> Iterator[tuple[MicroOp, ...]]:
        """Yield the frequent runs of cheap micro-ops that become superinstructions.

        Each micro-op still rounds its own result, so a superinstruction gives the same bits.
        """

        def on_scalars(name: str, dtype: str) -> MicroOp:
            return create_apply_op(self.by_kernel[name, dtype], 0, ON_SCALARS)

        yield from product([STORE, *STORE_MASKED.values()], [END, LOAD])
        yield LOAD, create_apply_op(self.functions["copy"], 0, ON_SCALARS)
        for dtype in NARROW_DTYPES:
            storage_format = get_storage_format(dtype, 4)
            load, store = MicroOp("load", storage_format), MicroOp("store", storage_format)
            dequantize, quantize = on_scalars("dequantize", dtype), on_scalars("quantize", dtype)
            yield from [(load, dequantize), (SPILL, load, dequantize), (quantize, store, END)]
        for dtype in ("float32", "float64"):
            # Indexed by the operand in the accumulator, then by whether the other is a scalar.
            add, subtract, multiply = (
                [[create_apply_op(function, i, variant) for variant in (0, 1)] for i in (0, 1)]
                for function in (self.by_kernel[n, dtype] for n in ("add", "subtract", "multiply"))
            )
            products, array_updates = [*multiply[0], multiply[1][1]], [add[1][0], subtract[1][0]]
            yield from product([LOAD], [*add[0], *subtract[0], *products])
            yield from product([*products, multiply[1][0]], [*add[0], *array_updates])
            yield from product(add[0], [add[0][0], *products])
            yield from product([SPILL], [LOAD], products, array_updates)
            yield from product([LOAD], [on_scalars("less", dtype), on_scalars("greater", dtype)])
            yield from product([STORE], [LOAD], [subtract[0][1], *products])

    def emit_opcode(self, micro_ops: tuple[MicroOp, ...]) -> tuple[list[str], int]:
        """Return the lines of an opcode's handler, and how many instructions it consumes."""
        if len(micro_ops) == 4:
            # SPILL, LOAD, a product, and a sum that reads the spilled value, which therefore stays
            # in the accumulator instead of being stored.
            _, _, multiply, update = micro_ops
            factors = ", ".join(
                emit_read(storage_format, "b") if storage_format else emit_read("lanes", "a")
                for storage_format in multiply.operand_formats
            )
            factor_format = max(multiply.operand_formats)  # the one that is not ""
            bindings = [emit_bind("lanes", "a", 1), emit_bind(factor_format, "b", 2)]
            call = f"apply_{update.name}(v@, apply_{multiply.name}({factors}))"
            return bindings + unroll_line(f"v@ = schedule_barrier({call})"), 4
        lines, index = [], 0
        for kind, name, operand_formats in micro_ops:
            if kind == "apply":
                lines += self.emit_apply(self.functions[name], operand_formats, index)
            elif kind == "store masked":
                mask_format = get_storage_format("uint8", LANE_SIZES[name.removesuffix("_t")])
                mask = emit_read(mask_format, "b")
                lines += [emit_bind("lanes", "a", index), emit_bind(mask_format, "b", index + 1)]
                lines += unroll_line(f"store_masked_{name}(a, @, half_offset, {mask}, v@)")
                index += 1
            elif kind != "end":
                load, store = f"v@ = {emit_read(name, 'a')}", f"store_{name}(a, @, half_offset, v@)"
                lines += [emit_bind(name.replace(STORE_NONTEMPORAL.name, "lanes"), "a", index)]
                lines += unroll_line(load if kind == "load" else store)
            index += max(len(operand_formats) - 1, 1)
        return lines, index

    def emit_apply(self, function: LaneFunction, formats: tuple[str, ...], index: int) -> list[str]:
        """Return the lines that apply `function`, with operands from `instruction[index]` on."""
        memory_operands = [*zip(filter(None, formats), "ab", strict=False)]
        lines = [emit_bind(*operand, index + i) for i, operand in enumerate(memory_operands)]
        arguments = [emit_read(*operand) for operand in memory_operands]
        arguments.insert(formats.index(""), "v@")
        call = f"apply_{function.name}({', '.join(arguments)})"
        if not function.is_expensive:
            return lines + unroll_line(f"v@ = schedule_barrier({call})")
        # Each iteration computes v0 to v3, then swaps the halves of the accumulator.
        result = f"finish_{function.name}(r@, v@)" if function.finish else "r@"
        lines += ["for _ in range(2):  # eight vectors at once would not fit in the registers"]
        lines += unroll_line(f"    r@ = {call}", range(4))
        for i in range(4):
            lines += unroll_line(f"    v@, v{i + 4} = v{i + 4}, {result}", [i])
        return lines
