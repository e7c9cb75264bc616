"""The `%%fuse` cell magic of IPython and Jupyter."""

import ast
import sys
from functools import partial
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand, output_can_be_silenced

from cwise._runner.execution import execute_module, remove_fusion_frames
from cwise._runner.profile_option import parse_profile_option, run_with_profile

# The name that receives the value of a cell's last expression. It is not a valid identifier.
RESULT_NAME = "<result>"


def store_last_expression(module: ast.Module) -> None:
    """Assign the value of the last statement to RESULT_NAME, if that is an expression."""
    if module.body and isinstance(last := module.body[-1], ast.Expr):
        assignment = ast.Assign([ast.Name(RESULT_NAME, ast.Store())], last.value)
        module.body[-1] = ast.fix_missing_locations(ast.copy_location(assignment, last))


def run_cell(shell: Any, cell: str) -> Any:
    """Run `cell` in the user's namespace, and return the value of its last expression."""
    source = "\n" + shell.transform_cell(cell)  # line 1 of the cell is `%%fuse`
    # The cache makes the source available to tracebacks, and to the rewriter for later calls.
    filename = shell.compile.cache(source, shell.execution_count - 1, raw_code=source)
    module = shell.transform_ast(shell.compile.ast_parse(source, filename))
    store_last_expression(module)
    code = shell.compile(module, filename, "exec")
    execute_module(module, code, shell.user_global_ns, shell.user_ns)
    return shell.user_ns.pop(RESULT_NAME, None)


def register_magics(shell: Any) -> None:
    def fuse(line: str, cell: str) -> Any:
        """Run the cell with fusion on, including the functions that it calls.

        Usage: %%fuse [--profile[=COUNT]]

        --profile also prints the COUNT slowest source lines.
        """
        __tracebackhide__ = True
        try:
            line_count = parse_profile_option(line.strip()) if line.strip() else None
        except ValueError as error:
            raise UsageError(f"%%fuse: {error}") from None
        try:
            return run_with_profile(partial(run_cell, shell, cell), line_count, sys.stdout)
        except BaseException as error:
            remove_fusion_frames(error)
            raise

    shell.register_magic_function(no_var_expand(output_can_be_silenced(fuse)), "cell")
