"""`%load_ext cwise` and `%%fuse`, in an IPython kernel that runs in another process."""

import os
from textwrap import dedent

import pytest

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def run_cell(tmp_path_factory):
    """A function that runs a cell, and returns its output as text by message type."""
    pytest.importorskip("ipykernel")
    manager_module = pytest.importorskip("jupyter_client.manager")
    directory = tmp_path_factory.mktemp("kernel")
    manager = manager_module.KernelManager(
        transport="ipc",
        ip=str(directory / "socket"),
        connection_file=str(directory / "kernel.json"),
    )
    manager.start_kernel(env=os.environ | {"IPYTHONDIR": str(directory)})
    client = manager.client()
    client.start_channels()

    def execute(source):
        outputs = {}

        def collect_output(message):
            content = message["content"]
            text = content.get("text") or content.get("data", {}).get("text/plain")
            if text := text or "\n".join(content.get("traceback", ())):
                outputs[message["msg_type"]] = outputs.get(message["msg_type"], "") + text

        client.execute_interactive(dedent(source).strip(), output_hook=collect_output, timeout=60)
        return outputs

    try:
        client.wait_for_ready(timeout=60)
        assert execute("%colors nocolor\n%load_ext cwise") == {}
        assert execute("import numpy as np, cwise as cw\nx = np.ones(10**5)") == {}
        yield execute
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_cell_fuses_statements_and_functions_of_any_cell(run_cell):
    run_cell("def scale(v):\n    if v.ndim:\n        v = v * 2\n    return np.abs(v)")
    outputs = run_cell("""
        %%fuse
        import math
        def shift(v):
            for k in range(2):
                v = v + math.floor(1.5)
            return v
        with cw.profile() as profile:
            y = shift(scale(x)) * 3
        print(list(profile.ops))
        float(y.sum())
    """)
    assert outputs == {"stream": "['<module>:8']\n", "execute_result": "1200000.0"}
    names = "[name for name in globals() if not name.isidentifier()]"
    assert run_cell(f"type(y).__name__, {names}") == {"execute_result": "('ndarray', [])"}


def test_cell_accepts_magics_and_a_final_semicolon(run_cell):
    assert run_cell("%%fuse\ndirectory = %pwd\nx * 2;") == {}
    assert run_cell("%%fuse\n(x * 2).shape") == {"execute_result": "(100000,)"}


def test_traceback_shows_the_line_of_the_cell_and_no_hook(run_cell):
    traceback = run_cell("%%fuse\nz = x * 2\nw = z + x[1:]")["error"]
    assert "----> 3 w = z + x[1:]" in traceback
    assert "could not be broadcast" in traceback
    assert "_fuse/" not in traceback and "execution.py" not in traceback
    assert run_cell("float(z[0])") == {"execute_result": "2.0"}


def test_profile_option_prints_the_lines_of_the_cell(run_cell):
    table = run_cell("%%fuse --profile\nz = np.sort(np.sin(np.arange(10.0**6)))")["stream"]
    assert "<module>:2" in table
    assert "z = np.sort(" in table


def test_unknown_option_is_a_usage_error(run_cell):
    assert "unrecognized option '--fast'" in run_cell("%%fuse --fast\nz = 1")["stream"]
