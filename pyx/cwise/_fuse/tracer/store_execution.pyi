from typing import Any

from cwise._fuse.tracer.lazy_array import Store

def execute_store(store: Store) -> Any: ...
