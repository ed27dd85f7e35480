"""Writing a segment, a block at a time."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from labelsearch.arrays import Array
from labelsearch.layout.places import place_counts
from labelsearch.modelfile import pack_model
from labelsearch.scene import resample_labels
from labelsearch.shortlist.codes import Coder
from labelsearch.shortlist.segment import LAYOUT_GRID, tree_scale

TREES = 16
_ORDERING_AXES = 4  # of each descriptor
_ROWS_AT_ONCE = 4096

BlockData = tuple[Mapping[str, Array], Sequence[Array]]
"""Vectors by descriptor, and label maps if the catalog has them all."""


def write_segment(
    folder: Path,
    ids: Array,
    passed_over: Array,
    blocks: Iterable[BlockData],
    coders: Mapping[str, Coder],
    class_count: int,
    tree_weights: Mapping[str, float],
) -> None:
    folder.mkdir(parents=True)
    np.save(folder / "ids.npy", ids)
    np.save(folder / "passed-over.npy", passed_over)
    for name, coder in coders.items():
        (folder / f"{name}.coder").write_bytes(pack_model("coder", coder))
    arrays: dict[str, Array] = {}

    def put(name: str, start: int, values: Array, axis: int) -> None:
        if name not in arrays:
            shape = [
                len(ids) if n == axis % values.ndim else size for n, size in enumerate(values.shape)
            ]
            arrays[name] = _allocated(folder / f"{name}.npy", values.dtype, tuple(shape))
        np.moveaxis(arrays[name], axis, 0)[start : start + values.shape[axis]] = np.moveaxis(
            values, axis, 0
        )

    start = 0
    for vectors, label_maps in blocks:
        for name, coder in coders.items():
            codes, lengths = coder.encode(vectors[name])
            put(f"{name}.codes", start, codes, 0)
            put(f"{name}.lengths", start, lengths, 0)
        if label_maps:
            # Images come last in these, so that a query reads only the cells and classes it names.
            grids = [resample_labels(labels, (LAYOUT_GRID,) * 2).ravel() for labels in label_maps]
            put("grids", start, np.stack(grids, axis=1), -1)
            put("place-counts", start, place_counts(label_maps, class_count), -1)
        start += len(codes)
    if tree_weights:
        _write_trees(folder, arrays, coders, tree_weights)
    for array in arrays.values():
        array.flush()  # type: ignore[attr-defined]


def _allocated(path: Path, dtype: np.dtype, shape: tuple[int, ...]) -> Array:
    """Written out first: on a full disk, a store into a sparse mapping would kill the process."""
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": dtype.str, "fortran_order": False, "shape": shape}
        )
        for left in range(int(np.prod(shape)) * dtype.itemsize, 0, -(1 << 20)):
            file.write(bytes(min(left, 1 << 20)))
    mapped: Array = open_memmap(path, "r+")
    return mapped


def _write_trees(
    folder: Path,
    arrays: Mapping[str, Array],
    coders: Mapping[str, Coder],
    weights: Mapping[str, float],
) -> None:
    from annoy import AnnoyIndex
    from scipy.spatial import KDTree

    scales = {name: tree_scale(coders[name], weight) for name, weight in weights.items()}

    def joined(rows: Array | slice, axes: int | None = None) -> Array:
        parts = (
            arrays[f"{n}.codes"][rows, :axes] * (coders[n].steps[:axes] * s)
            for n, s in scales.items()
        )
        return np.hstack(list(parts))

    # Like images get near numbers, so that a search touches few pages of the file.
    order = KDTree(joined(slice(None), _ORDERING_AXES), leafsize=32).indices
    np.save(folder / "tree-order.npy", order.astype(np.int32))
    trees = AnnoyIndex(joined(slice(1)).shape[1] + 1, "euclidean")
    trees.set_seed(0)
    for start in range(0, len(order), _ROWS_AT_ONCE):
        rows = order[start : start + _ROWS_AT_ONCE]
        points = joined(rows)
        lengths = sum(arrays[f"{name}.lengths"][rows] * scale**2 for name, scale in scales.items())
        # What the codes leave out is one more axis, on which every query lies at 0.
        rest = np.sqrt(np.maximum(lengths - (points**2).sum(axis=1), 0))
        for number, point in enumerate(np.column_stack([points, rest]).tolist(), start):
            trees.add_item(number, point)
    trees.build(TREES)
    trees.save(str(folder / "trees.ann"))
