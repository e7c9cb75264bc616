"""Reconstructs the AST of straight-line code that has no source, by symbolic tracing.

The code object is called with proxies for its arguments, globals and closure cells. Each operation
on a proxy appends an assignment to a new temporary (named ".0", ".1" and so on):

    before:  lambda x: x * 2 + 1
    after:   def traced(x): t0 = x * 2; t1 = t0 + 1; del t0; return t1
"""

import ast
import dis
import inspect
import sys
from collections.abc import Callable
from types import CellType, CodeType, FunctionType
from typing import Any

from cwise._fuse.rewriter.name_analysis import find_words

# These opcodes do not branch or test identity, and have side effects only through their operands.
TRACEABLE_OPCODES = (
    "BINARY_OP", "BINARY_SLICE", "BUILD_SLICE", "BUILD_TUPLE", "CALL", "CALL_KW", "COMPARE_OP",
    "COPY", "COPY_FREE_VARS", "EXTENDED_ARG", "LOAD_ATTR", "LOAD_COMMON_CONSTANT", "LOAD_CONST",
    "LOAD_DEREF", "LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_FAST_BORROW_LOAD_FAST_BORROW",
    "LOAD_FAST_LOAD_FAST", "LOAD_GLOBAL", "LOAD_SMALL_INT", "NOP", "POP_TOP", "PUSH_NULL", "RESUME",
    "RETURN_VALUE", "STORE_ATTR", "STORE_FAST", "STORE_FAST_LOAD_FAST", "STORE_FAST_STORE_FAST",
    "STORE_SLICE", "STORE_SUBSCR", "SWAP", "UNARY_INVERT", "UNARY_NEGATIVE",
)  # fmt: skip
BINARY_OPERATORS = {
    "add": ast.Add, "sub": ast.Sub, "mul": ast.Mult, "truediv": ast.Div, "floordiv": ast.FloorDiv,
    "mod": ast.Mod, "pow": ast.Pow, "matmul": ast.MatMult, "and": ast.BitAnd, "or": ast.BitOr,
    "xor": ast.BitXor, "lshift": ast.LShift, "rshift": ast.RShift,
}  # fmt: skip
COMPARISON_OPERATORS = {
    "lt": ast.Lt, "le": ast.LtE, "eq": ast.Eq, "ne": ast.NotEq, "gt": ast.Gt, "ge": ast.GtE,
}  # fmt: skip
UNARY_OPERATORS = {"neg": ast.USub, "invert": ast.Invert, "pos": ast.UAdd}
CONSTANT_TYPES = (bool, bytes, complex, float, int, str, type(None), type(...))
LOAD, STORE = ast.Load(), ast.Store()


class SymbolicTrace(dict[str, Any]):
    """The traced statements. It is also the globals dict, where each lookup returns a new proxy."""

    def __init__(self, code: CodeType) -> None:
        self.code, self.line = code, code.co_firstlineno
        self.statements: list[ast.stmt] = []
        self.cells = {name: CellType() for name in code.co_freevars}
        self.cell_reads: set[str] = set()
        # Locals that other code may read through the frame, with a dump of their last value.
        self.exposed_locals = dict.fromkeys(sorted(find_exposed_locals(code)), "")
        self.read_cells()

    def read_cells(self) -> None:
        """Record a new read of each closure cell, since any operation may have rebound it."""
        for name, cell in self.cells.items():
            self.cell_reads.add(f".{len(self.statements)}")
            cell.cell_contents = self.add_temporary(ast.Name(name, LOAD))

    def build_body(self, result: Any) -> list[ast.stmt]:
        """Return the statements and a `return` of `result`, without unused reads of cells."""
        body = [*self.statements, ast.Return(to_ast(result), lineno=self.line)]
        names = [x for line in body for x in ast.walk(line) if isinstance(x, ast.Name)]
        unused = self.cell_reads - {x.id for x in names if x.ctx is LOAD}
        return [x for x in body if getattr(getattr(x, "targets", [0])[0], "id", "") not in unused]

    def __missing__(self, name: str) -> "Proxy":
        return self.record_expression(ast.Name(name, LOAD))

    def find_frame(self) -> Any:
        frame: Any = sys._getframe()
        while frame and frame.f_code is not self.code:
            frame = frame.f_back
        return frame

    def update_exposed_locals(self) -> None:
        """Before an operation, assign each exposed local that the code has rebound."""
        frame_locals = self.find_frame().f_locals
        for name, last_value in self.exposed_locals.items():
            if name in frame_locals and ast.dump(value := to_ast(frame_locals[name])) != last_value:
                self.exposed_locals[name] = ast.dump(value)
                self.add_statement(ast.Assign([ast.Name(name, STORE)], value))

    def bind_parameter(self, name: str) -> "Proxy":
        """Return the proxy of a parameter. An exposed one may be reassigned, so it is copied."""
        if name in self.exposed_locals:
            return self.add_temporary(ast.Name(name, LOAD))
        return Proxy(self, name, False)

    def add_statement(self, statement: ast.stmt) -> None:
        frame = self.find_frame()
        statement.lineno = statement.end_lineno = self.line = frame.f_lineno if frame else self.line
        self.statements.append(statement)

    def record_store(self, statement: ast.stmt) -> None:
        self.update_exposed_locals()
        self.add_statement(statement)
        self.read_cells()

    def record_expression(self, value: ast.expr) -> "Proxy":
        self.update_exposed_locals()
        proxy = self.add_temporary(value)
        self.read_cells()
        return proxy

    def add_temporary(self, value: ast.expr) -> "Proxy":
        name = f".{len(self.statements)}"
        self.add_statement(ast.Assign([ast.Name(name, STORE)], value))
        return Proxy(self, name, True)


def abort_tracing(*_: Any) -> Any:
    raise TypeError("symbolic tracing supports only proxies and constants, not concrete values")


class Proxy:
    """A symbolic value. Its finalizer records a `del`, which preserves the value's lifetime."""

    __slots__ = ("state",)
    __bool__ = __iter__ = __str__ = __repr__ = __format__ = __hash__ = abort_tracing

    def __init__(self, trace: SymbolicTrace, name: str, is_temporary: bool) -> None:
        STATE_SLOT.__set__(self, (trace, name, is_temporary))

    def __del__(self) -> None:
        trace, name, is_temporary = STATE_SLOT.__get__(self)
        if is_temporary:
            trace.add_statement(ast.Delete([ast.Name(name, ast.Del())]))

    def __getattribute__(self, name: str) -> "Proxy":
        return get_trace(self).record_expression(ast.Attribute(to_ast(self), name, LOAD))

    def __setattr__(self, name: str, value: Any) -> None:
        target = ast.Attribute(to_ast(self), name, STORE)
        get_trace(self).record_store(ast.Assign([target], to_ast(value)))

    def __getitem__(self, key: Any) -> "Proxy":
        return get_trace(self).record_expression(ast.Subscript(to_ast(self), to_ast(key), LOAD))

    def __setitem__(self, key: Any, value: Any) -> None:
        target = ast.Subscript(to_ast(self), to_ast(key), STORE)
        get_trace(self).record_store(ast.Assign([target], to_ast(value)))

    def __call__(self, /, *args: Any, **keywords: Any) -> "Proxy":
        trace = get_trace(self)
        keyword_nodes = [ast.keyword(name, to_ast(value)) for name, value in keywords.items()]
        call = ast.Call(to_ast(self), list(map(to_ast, args)), keyword_nodes)
        return trace.record_expression(call)


# `Proxy.__getattribute__` records every access, so the slot is used through its descriptor.
STATE_SLOT: Any = vars(Proxy)["state"]


def get_trace(proxy: Proxy) -> SymbolicTrace:
    trace: SymbolicTrace = STATE_SLOT.__get__(proxy)[0]
    return trace


def to_ast(value: Any) -> ast.expr:
    """Return the expression for a proxy or a constant, or for a tuple or slice of those."""
    if type(value) is Proxy:
        return ast.Name(STATE_SLOT.__get__(value)[1], LOAD)
    if type(value) is tuple:
        return ast.Tuple(list(map(to_ast, value)), LOAD)
    if type(value) is slice:
        return ast.Slice(*map(to_ast, (value.start, value.stop, value.step)))
    return ast.Constant(value) if type(value) in CONSTANT_TYPES else abort_tracing()


def create_in_place_method(operator: Any) -> Callable[[Proxy, Any], Proxy]:
    def method(self: Proxy, other: Any) -> Proxy:
        result = get_trace(self).record_expression(to_ast(self))
        target = ast.Name(STATE_SLOT.__get__(result)[1], STORE)
        get_trace(self).record_store(ast.AugAssign(target, operator(), to_ast(other)))
        return result

    return method


def define_operator(name: str, build: Callable[..., ast.expr]) -> None:
    """Add the method `__<name>__` to `Proxy`, which records `build(*operands)`."""

    def method(*operands: Any) -> Proxy:
        return get_trace(operands[0]).record_expression(build(*map(to_ast, operands)))

    setattr(Proxy, f"__{name}__", method)


for name, operator in BINARY_OPERATORS.items():
    define_operator(name, lambda a, b, operator=operator: ast.BinOp(a, operator(), b))
    define_operator(f"r{name}", lambda a, b, operator=operator: ast.BinOp(b, operator(), a))
    setattr(Proxy, f"__i{name}__", create_in_place_method(operator))
for name, comparison in COMPARISON_OPERATORS.items():
    define_operator(name, lambda a, b, comparison=comparison: ast.Compare(a, [comparison()], [b]))
for name, unary in UNARY_OPERATORS.items():
    define_operator(name, lambda a, unary=unary: ast.UnaryOp(unary(), a))


def find_exposed_locals(code: CodeType) -> set[str]:
    """Return the locals that the code never reads, or names in a string constant."""
    read_names: set[str] = set()
    for instruction in dis.get_instructions(code):
        if "LOAD_FAST" in instruction.opname:
            argument = instruction.argval
            names = argument if type(argument) is tuple else [argument]
            read_names.update(names[instruction.opname.startswith("STORE") :])
    words = find_words(code.co_consts)
    return {name for name in code.co_varnames if name not in read_names or name in words}


def trace_to_ast(code: CodeType) -> ast.FunctionDef | None:
    """Return a definition equivalent to `code`, or None if `code` cannot be traced."""
    is_variadic = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    opnames = {instruction.opname for instruction in dis.get_instructions(code)}
    if is_variadic or code.co_exceptiontable or not opnames.issubset(TRACEABLE_OPCODES):
        return None
    # `super()` reads the frame, and `resize` the reference count.
    if "__class__" in code.co_freevars or "resize" in code.co_names:
        return None
    trace = SymbolicTrace(code)
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    positional, keyword_only = names[: code.co_argcount], names[code.co_argcount :]
    try:
        result = FunctionType(code, trace, None, None, (*trace.cells.values(),))(
            *map(trace.bind_parameter, positional),
            **{name: trace.bind_parameter(name) for name in keyword_only},
        )
        body = trace.build_body(result)
    except Exception:
        return None
    for statement in body:
        for node in ast.walk(statement):
            node.lineno = node.end_lineno = statement.lineno  # type: ignore[attr-defined]
            node.col_offset = node.end_col_offset = 0  # type: ignore[attr-defined]
    position: dict[str, Any] = {
        "lineno": code.co_firstlineno,
        "end_lineno": trace.line,
        "col_offset": 0,
        "end_col_offset": 0,
    }
    parameters = [ast.arg(name, **position) for name in names]
    signature = ast.arguments(
        posonlyargs=parameters[: code.co_posonlyargcount],
        args=parameters[code.co_posonlyargcount : code.co_argcount],
        kwonlyargs=parameters[code.co_argcount :],
        kw_defaults=[],
        defaults=[],
    )
    return ast.FunctionDef("traced", signature, body, [], **position)
