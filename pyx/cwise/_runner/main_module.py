"""Sets up `__main__`, `sys.argv` and `sys.path` as the interpreter does, and runs the program."""

import ast
import builtins
import os
import runpy
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec, SourceFileLoader, SourcelessFileLoader
from types import CodeType, ModuleType, TracebackType
from typing import Any, NamedTuple

from cwise._fuse.rewriter.pipeline import suspend_gc_and_syntax_warnings
from cwise._runner.execution import execute_code, execute_module, remove_fusion_frames

runpy_internals: Any = runpy  # `python -m` finds a module with functions that have no public form


class Program(NamedTuple):
    code: CodeType
    module: ast.Module | None  # None if there is only bytecode
    namespace: dict[str, Any]

    def run(self) -> None:
        if self.module is None:
            execute_code(self.code, self.namespace)
        else:
            execute_module(self.module, self.code, self.namespace)


def create_main_module() -> dict[str, Any]:
    """Replace `__main__` by an empty module, and return its namespace."""
    main_module = sys.modules["__main__"] = ModuleType("__main__")
    vars(main_module)["__builtins__"] = builtins
    return vars(main_module)


def set_file_attributes(namespace: dict[str, Any], path: str | None, cached: str | None) -> None:
    namespace["__file__"] = path
    if sys.version_info < (3, 15):
        namespace["__cached__"] = cached


def parse_silently(source: str | bytes, path: str) -> ast.Module:
    """Parse `source` again, without repeating its syntax warnings."""
    with suspend_gc_and_syntax_warnings():
        return ast.parse(source, path)


def load_from_spec(namespace: dict[str, Any], spec: ModuleSpec, code: CodeType) -> Program:
    namespace.update(__loader__=spec.loader, __package__=spec.parent, __spec__=spec)
    set_file_attributes(namespace, spec.origin, spec.cached)
    get_source = getattr(spec.loader, "get_source", None)
    source = get_source and get_source(spec.name)
    return Program(code, parse_silently(source, code.co_filename) if source else None, namespace)


def load_module(name: str, arguments: list[str]) -> Program:
    """Prepare the equivalent of `python -m name arguments`."""
    sys.argv[:] = ["-m", *arguments]
    namespace = create_main_module()
    try:
        _, spec, code = runpy_internals._get_module_details(name, runpy_internals._Error)
    except runpy_internals._Error as error:
        sys.exit(f"{sys.executable}: {error}")
    sys.argv[0] = spec.origin
    return load_from_spec(namespace, spec, code)


def is_import_root(path: str) -> bool:
    """Return whether `path` is a directory or a ZIP archive that modules can be imported from."""
    for create_finder in sys.path_hooks:
        with suppress(ImportError):
            return bool(create_finder(path))
    return False


def load_archive(path: str) -> Program:
    """Prepare the `__main__` module in the directory or ZIP archive `path`."""
    sys.path[: not sys.flags.safe_path] = [path]
    namespace = create_main_module()
    try:
        _, spec, code = runpy_internals._get_main_module_details(runpy_internals._Error)
    except runpy_internals._Error as error:
        sys.exit(f"{sys.executable}: {error}")
    return load_from_spec(namespace, spec, code)


def load_script(path: str, arguments: list[str]) -> Program:
    """Prepare the equivalent of `python path arguments`."""
    sys.argv[:] = [path, *arguments]
    path = os.getcwd() if path == "." else os.path.join(os.getcwd(), path)
    if is_import_root(path):
        return load_archive(path)
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    is_bytecode = path.endswith(".pyc")
    loader = (SourcelessFileLoader if is_bytecode else SourceFileLoader)("__main__", path)
    try:
        source = loader.get_data(path)
    except OSError as error:
        message = f"can't open file {path!r}: [Errno {error.errno}] {error.strerror}"
        print(f"{sys.orig_argv[0]}: {message}", file=sys.stderr)
        sys.exit(2)
    namespace = create_main_module()
    namespace["__loader__"] = loader
    set_file_attributes(namespace, path, None)
    if is_bytecode:
        return Program(loader.get_code("__main__"), None, namespace)  # type: ignore[arg-type]
    code = compile(source, path, "exec", dont_inherit=True)
    return Program(code, parse_silently(source, path), namespace)


def hide_runner_from_excepthook() -> None:
    """Make the interpreter report the propagating exception without the frames of this command.

    The exception is not handled here, so the interpreter still sets the exit status and obeys `-i`.
    """
    excepthook = sys.excepthook
    # Python itself runs a program through `runpy`, unless that is a script file.
    shows_runpy_frames = getattr(sys.modules.get("__main__"), "__spec__", None) is not None

    def report_exception(cls: type[BaseException], error: BaseException, _: object) -> None:
        sys.excepthook = excepthook
        remove_fusion_frames(error)
        traceback: TracebackType | None = error.__traceback__
        # The stack starts with two frames of `runpy`, and the frame of `cwise.__main__`.
        if traceback and (runpy_entry := traceback.tb_next) and runpy_entry.tb_next:
            runpy_entry.tb_next = runpy_entry.tb_next.tb_next
            traceback = traceback if shows_runpy_frames else runpy_entry.tb_next
        sys.last_traceback = traceback
        excepthook(cls, error.with_traceback(traceback), traceback)

    sys.excepthook = report_exception
