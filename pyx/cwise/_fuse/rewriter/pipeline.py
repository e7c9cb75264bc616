"""Compiles the rewritten code object of a function.

The stages are: find the function's AST, rewrite its operations into calls of runtime hooks, compile
it in an equivalent scope, and link the hooks into the constants of the code object. Without guards:

    before:  def f(x): return np.exp(x) + 1
    after:   def f(x): return Add(resolve_callee(load_attribute(np, "exp"), flags)(x), 1)
"""

import ast
import gc
import inspect
import os
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import CodeType
from typing import Any

from cwise._fuse.rewriter.ast_builders import (
    HIDDEN_PREFIX,
    HOOK_PREFIX,
    RuntimeBindings,
    build_assign,
    build_constant,
    build_function_definition,
    replace_fields,
    with_location,
)
from cwise._fuse.rewriter.lazy_imports import find_unresolved_globals
from cwise._fuse.rewriter.source import (
    FunctionDefinition,
    SourceExcerpt,
    compile_with_flags_of,
    find_definition,
    find_definition_in_file,
    iter_nested_code,
)
from cwise._fuse.rewriter.statements import StatementRewriter
from cwise._fuse.rewriter.symbolic_tracing import trace_to_ast

# A function that references one of these names may have its locals read through its frame.
FRAME_READERS = {"bmat", "dir", "eval", "evaluate", "exec", "f_locals", "locals", "query", "vars"}
ASYNC_FLAGS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_ITERABLE_COROUTINE
# Held while the process-wide garbage collector and warning filters are modified. `fork` acquires
# it too, so that a child process never inherits the modified state.
COMPILE_LOCK = threading.RLock()
os.register_at_fork(
    before=COMPILE_LOCK.acquire,
    after_in_parent=COMPILE_LOCK.release,
    after_in_child=COMPILE_LOCK.release,
)


def strip_annotations(parameter: Any) -> Any:
    """Return a field of `ast.arguments` (a parameter, a list or None) without annotations."""
    if isinstance(parameter, list):
        return list(map(strip_annotations, parameter))
    return parameter and replace_fields(parameter, annotation=None)


def normalize_definition(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> ast.FunctionDef:
    """Return `node` as `def rewritten`, without decorators, defaults and annotations."""
    fields = {
        name: strip_annotations(value)
        for name, value in ast.iter_fields(node.args)
        if "defaults" not in name
    }
    signature = ast.arguments(**fields, defaults=[], kw_defaults=[None] * len(node.args.kwonlyargs))
    body: Any = node.body
    if isinstance(node, ast.Lambda):
        body = [with_location(node.body, ast.Return(node.body))]
    function = ast.FunctionDef("rewritten", signature, body, [], None, None, [])
    with_location(node, function)
    function.lineno, function.col_offset = code.co_firstlineno, 0
    return function


def build_enclosing_scope(
    function: ast.FunctionDef, class_name: str, free_names: tuple[str, ...]
) -> ast.stmt:
    """Nest `function` in a class, for name mangling, in a function that binds `free_names`."""
    none = build_constant(function, None)
    if free_names:
        function.body.insert(0, with_location(function, ast.Nonlocal(list(free_names))))
    class_node = with_location(function, ast.ClassDef(class_name, [], [], [function], [], []))
    body = [*(build_assign(function, name, none) for name in free_names), class_node]
    if class_name not in free_names:
        body.insert(0, with_location(function, ast.Global([class_name])))
    return build_function_definition(function, "scope", body)


def get_code_key(code: CodeType) -> object:
    """Return a key that distinguishes `code` from the other functions in its file."""
    positions = frozenset(code.co_positions())
    return code.co_name, code.co_firstlineno, code.co_freevars, code.co_varnames, positions


def link_code(code: CodeType, hooks: Mapping[str, Any], original: CodeType) -> CodeType:
    """Replace hook placeholders by `hooks`, and nested code objects by those of `original`."""
    originals = defaultdict(list)
    for nested in original.co_consts:
        if isinstance(nested, CodeType):
            originals[get_code_key(nested)].append(nested)

    def link_constant(constant: Any) -> Any:
        if isinstance(constant, str) and constant.startswith(HOOK_PREFIX):
            return hooks[constant.removeprefix(HOOK_PREFIX)]
        if not isinstance(constant, CodeType) or constant.co_name.startswith(HIDDEN_PREFIX):
            return constant
        matches = originals[get_code_key(constant)]
        # Without column numbers, the lambdas on one line have the same position.
        return matches[0] if len(matches) == 1 else matches[matches.index(constant)]

    return code.replace(co_consts=tuple(map(link_constant, code.co_consts)))


def compile_rewrite(
    original: Any, definition: FunctionDefinition, runtime: RuntimeBindings
) -> CodeType:
    """Rewrite and compile `definition`, which is the AST of the function `original`."""
    code = original.__code__
    function, class_name = normalize_definition(definition.node, code), definition.class_name
    is_generator = bool(code.co_flags & inspect.CO_GENERATOR)
    unresolved_globals = find_unresolved_globals(original)
    rewriter = StatementRewriter(function, class_name, runtime, is_generator, unresolved_globals)
    function.body = rewriter.rewrite_body()
    scope = build_enclosing_scope(function, class_name, code.co_freevars)
    module = compile_with_flags_of(code, [scope])
    rewritten = next(x for x in iter_nested_code(module) if x.co_name == "rewritten")
    if rewritten.co_freevars != code.co_freevars:
        raise SyntaxError(f"co_freevars is {rewritten.co_freevars}, expected {code.co_freevars}")
    rewritten = link_code(rewritten, runtime.hooks, code)
    return rewritten.replace(co_name=code.co_name, co_qualname=code.co_qualname)


@contextmanager
def suspend_gc_and_syntax_warnings() -> Iterator[None]:
    """Disable the garbage collector and the compiler's warnings in the `with` block.

    Allocating an AST would trigger a full collection. The warnings were already emitted when the
    file was first compiled.
    """
    with COMPILE_LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        warnings.filterwarnings("ignore", "invalid (octal )?escape|invalid .*literal")
        was_gc_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_gc_enabled:
                gc.enable()


def describe_missing_source(code: CodeType) -> str:
    """Return the reason that `rewrite_code` gives if it finds no AST for `code`."""
    filename = os.path.basename(code.co_filename)
    return f"no source in {filename} matches its bytecode, and it is not straight-line code"


def rewrite_code(
    function: Any, runtime: RuntimeBindings, excerpt: SourceExcerpt | None = None
) -> CodeType | str:
    """Return the rewritten code of `function`, or the reason why it must run eagerly.

    `excerpt`, if given, is used in place of the function's source file.
    """
    code = function.__code__
    if code.co_flags & ASYNC_FLAGS:
        return "coroutines are not supported"
    for scope in (code, *iter_nested_code(code)):
        if readers := FRAME_READERS.intersection(scope.co_names):
            return f"it references {min(readers)!r}, which may read its local variables"
    with suspend_gc_and_syntax_warnings():
        try:
            definition = (
                find_definition(excerpt, code) if excerpt else find_definition_in_file(function)
            )
            if definition is None and (traced := trace_to_ast(code)):
                definition = FunctionDefinition(traced, "_")
            if not definition:
                return describe_missing_source(code)
            return compile_rewrite(function, definition, runtime)
        except (RecursionError, SyntaxError, ValueError) as error:
            return f"the rewritten code does not compile ({type(error).__name__}: {error})"
