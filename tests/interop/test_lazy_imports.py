"""cwise imports an optional library only when it receives one of its arrays."""

import pytest

from tests.support.processes import get_script_output


def test_importing_cwise_loads_no_optional_library():
    script = "import sys, cwise; cwise.relu([1.0]); print(*sys.modules)"
    assert not {"ml_dtypes", "scipy", "pandas", "torch"} & set(get_script_output(script).split())


@pytest.mark.integration
def test_ops_on_buffers_and_subclasses_import_no_optional_library():
    script = """
import sys, numpy as np, cwise as cw
cw.relu(memoryview(b"a")), cw.relu(np.ones(1).view(np.recarray)), cw.relu(np.ma.ones(1))
print(*sys.modules)
"""
    libraries = {"dask", "ml_dtypes", "pandas", "threadpoolctl", "torch", "xarray"}
    assert not libraries & set(get_script_output(script).split())
