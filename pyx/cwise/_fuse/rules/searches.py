"""Decompositions of `searchsorted`, `digitize` and `interp` into element-wise table lookups.

`decomposition_builder.pyx` defines decomposition.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cwise._api.indexing import MAX_TABLE_ENTRIES_PER_KEY, convert_table
from cwise._fuse.rules.decomposition_builder import DecompositionBuilder
from cwise._ir import table_lookups
from cwise._ir.node import Node
from cwise._ir.views import create_copy_node


def record_lookup(
    builder: DecompositionBuilder,
    keys: Any,
    tables: list[Any],
    build_node: Callable[..., Node | None],
    max_entries_per_key: int = MAX_TABLE_ENTRIES_PER_KEY,
) -> Any:
    """Return a lazy array in C order for `build_node(keys, *tables)`."""
    layout = builder.get_layout(keys)
    if layout is None or not builder.is_large(layout.size):
        return NotImplemented
    tables = [convert_table(builder.materialize(table)) for table in tables]
    if type(tables[0]) is not np.ndarray or tables[0].size > max_entries_per_key * layout.size:
        return NotImplemented
    node = build_node(builder.get_operand_node(keys), *tables)
    if node is None:
        return NotImplemented
    is_c_ordered = node.axes == sorted(node.axes)
    return builder.create_array(node if is_c_ordered else create_copy_node(node, node.shape))


def searchsorted(builder: DecompositionBuilder, a: Any, /, v: Any, side: Any = "left") -> Any:
    return record_lookup(
        builder, v, [a], lambda keys, table: table_lookups.build_search_node(table, keys, side)
    )


def digitize(builder: DecompositionBuilder, x: Any, bins: Any, right: Any = False) -> Any:
    return record_lookup(
        builder,
        x,
        [bins],
        lambda keys, table: table_lookups.build_digitize_node(keys, table, right),
    )


def interp(
    builder: DecompositionBuilder, x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None
) -> Any:
    def build_node(keys: Node, points: Any, values: Any) -> Node | None:
        return table_lookups.build_interp_node(keys, points, values, left, right)

    # The node copies `xp` and `fp`, which pays only if there are more keys than points.
    return record_lookup(builder, x, [xp, fp], build_node, max_entries_per_key=1)


FIRST_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {np.digitize: digitize, np.interp: interp}
LARGEST_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = dict.fromkeys(
    [np.searchsorted, "searchsorted"], searchsorted
)
