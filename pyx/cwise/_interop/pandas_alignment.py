"""Label alignment as in pandas operators (an outer join), for any number of operands."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


class OuterJoin:
    """The joined labels of one axis, and an indexer into each distinct operand index."""

    def __init__(self, indexes: Sequence[Any]) -> None:
        self.labels = indexes[0]
        self._indexers: list[tuple[Any, NDArray[np.intp] | None]] = [(self.labels, None)]
        for index in indexes[1:]:
            if not any(index.equals(joined_index) for joined_index, _ in self._indexers):
                self._join_index(index)

    def _join_index(self, index: Any) -> None:
        self.labels, left_indexer, right_indexer = self.labels.join(
            index, how="outer", return_indexers=True
        )
        if left_indexer is not None:
            self._indexers = [
                (
                    joined_index,
                    left_indexer if indexer is None else np.append(indexer, -1)[left_indexer],
                )
                for joined_index, indexer in self._indexers
            ]
        self._indexers.append((index, right_indexer))

    @property
    def is_trivial(self) -> bool:
        """Whether all indexes are equal, so that no operand needs reindexing."""
        return len(self._indexers) == 1

    def get_indexer(self, index: Any) -> NDArray[np.intp] | None:
        """Return the position in `index` of each joined label, or -1 where the label is missing.

        Return None if `index` needs no reindexing.
        """
        if self.is_trivial:
            return None
        return next(
            indexer for joined_index, indexer in self._indexers if index.equals(joined_index)
        )
