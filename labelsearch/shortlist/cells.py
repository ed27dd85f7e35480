"""Cells of a few dozen like images, and the Annoy index of their centres.

Annoy spends as long on one item as NumPy does on a cell's codes, so over cells it covers far more
images in the same time, from a file a twentieth of the size.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from labelsearch.arrays import Array, runs, squared_distances

CELL_SIZE = 32
_BRANCHES = 256
_SAMPLED = 64  # rows for each centre that k-means fits
_ITERATIONS = 8
_ROWS_AT_ONCE = 8192
_TREES = 16
_SEARCH_FACTOR = 8  # Annoy looks at this many cells for each that it returns

Points = Callable[[Array], Array]
"""From rows to their (n, dimensions) float32 places. All at once might not fit in memory."""


def split(rows: Array, points: Points, random: np.random.Generator) -> Iterator[Array]:
    """By k-means within k-means, so that cells which follow one another are alike too."""
    count = min(_BRANCHES, round(len(rows) / CELL_SIZE))
    if count < 2:
        yield rows
        return
    centres = _centres(points(random.permutation(rows)[: count * _SAMPLED]), count)
    parts = np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
    nearest = np.concatenate([squared_distances(points(p), centres).argmin(axis=1) for p in parts])
    sizes = np.bincount(nearest)
    if sizes.max() > 0.9 * len(rows):  # copies of one picture, which k-means cannot part
        sizes = np.array([len(part) for part in np.array_split(rows, count)])
    for part in np.split(
        rows[np.argsort(nearest, kind="stable")], np.cumsum(sizes[sizes > 0])[:-1]
    ):
        yield from split(part, points, random)


def _centres(sample: Array, count: int) -> Array:
    """Lloyd's iterations. scikit-learn's take longer to set up than these thousands do to run."""
    centres = sample[:count]
    for _ in range(_ITERATIONS):
        nearest = squared_distances(sample, centres).argmin(axis=1)
        members = (nearest == np.arange(count)[:, None]).astype(np.float32)
        sizes = members.sum(axis=1, keepdims=True)
        centres = np.where(sizes > 0, members @ sample / np.maximum(sizes, 1), centres)
    return centres


def write_trees(path: Path, cells: Sequence[Array], points: Points) -> None:
    from annoy import AnnoyIndex

    trees = AnnoyIndex(points(cells[0]).shape[1], "euclidean")
    trees.set_seed(0)
    for number, rows in enumerate(cells):
        trees.add_item(number, points(rows).mean(axis=0).tolist())
    trees.build(_TREES)
    trees.save(str(path))


class CellIndex:
    """Cell n is the rows from ``starts[n]`` up to ``starts[n + 1]``."""

    def __init__(self, path: Path, dimensions: int, starts: Array) -> None:
        from annoy import AnnoyIndex

        self._starts, self._trees = starts, AnnoyIndex(dimensions, "euclidean")
        self._trees.load(str(path))

    def rows_near(self, point: Array, count: int) -> Array:
        """About ``count`` rows, in order."""
        wanted = -(-count * (len(self._starts) - 1) // int(self._starts[-1]))
        cells = np.sort(
            self._trees.get_nns_by_vector(point.tolist(), wanted, _SEARCH_FACTOR * wanted)
        )
        return runs(self._starts[cells], self._starts[cells + 1] - self._starts[cells])
