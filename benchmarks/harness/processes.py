"""Runs a function in a new interpreter process."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from unittest.mock import patch

SPAWN_CONTEXT = multiprocessing.get_context("spawn")


def run_in_new_process[T](function: Callable[[], T], **environment: str) -> T:
    """Return `function()`, called in a spawned process with `environment` added to os.environ."""
    with patch.dict(os.environ, environment), ProcessPoolExecutor(1, SPAWN_CONTEXT) as pool:
        return pool.submit(function).result()
