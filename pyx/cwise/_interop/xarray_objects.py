"""Ops on xarray objects. `xarray.apply_ufunc` aligns them and broadcasts by dimension name."""

from typing import Any

import xarray

from cwise._interop.request import OpRequest
from cwise._interop.ufunc_like import UfuncLike, get_array_inputs
from cwise._interop.xarray_adapter import DataArrayAdapter

ADAPTER_CLASS = DataArrayAdapter


def run_op(request: OpRequest) -> Any:
    request.reject_out("xarray aligns operands into new objects; pass their .values")
    options = xarray.get_options()
    return xarray.apply_ufunc(
        UfuncLike(request),
        *get_array_inputs(request),
        join=options["arithmetic_join"],
        dataset_join=options["arithmetic_join"],
        dataset_fill_value=float("nan"),
        keep_attrs=options["keep_attrs"] is not False and "drop_conflicts",
        dask="allowed",
    )
