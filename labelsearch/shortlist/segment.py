"""One folder of memory-mapped arrays, for the contents in a range of ids."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from labelsearch.arrays import Array
from labelsearch.modelfile import unpack_model
from labelsearch.shortlist.codes import Coder

LAYOUT_GRID = 16


def folder_beside(catalog: Path) -> Path:
    return catalog.with_name(f"{catalog.name}.shortlist")


def file_stamps(folder: Path) -> dict[str, list[int]]:
    statuses = {path.name: path.stat() for path in folder.iterdir()}
    return {name: [status.st_size, status.st_mtime_ns] for name, status in statuses.items()}


@dataclass(frozen=True)
class Manifest:
    """Kept in the catalog, so that one commit switches segments and no other catalog's is used."""

    name: str
    stamps: Mapping[str, list[int]]
    versions: Mapping[str, str]
    """Of the descriptors that it has."""
    count: int
    last_id: int
    tree_weights: Mapping[str, float]
    """The search that its Annoy index serves; empty if it has none."""


class Segment:
    """Everything is mapped at once, so that a writer may delete the folder meanwhile."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.manifest = manifest
        if not manifest.stamps.items() <= file_stamps(folder).items():
            raise OSError(f"{folder} has changed")
        arrays = (name for name in manifest.stamps if name.endswith(".npy"))
        self._arrays = {n[:-4]: np.asarray(np.load(folder / n, mmap_mode="r")) for n in arrays}
        self._coder_files = {
            n[:-6]: np.memmap(folder / n, mode="r") for n in manifest.stamps if n.endswith(".coder")
        }
        self._coders: dict[str, Coder] = {}
        self._trees: Any = None
        if manifest.tree_weights:
            from annoy import AnnoyIndex

            size = 1 + sum(self._arrays[f"{name}.codes"].shape[1] for name in manifest.tree_weights)
            self._trees = AnnoyIndex(size, "euclidean")
            self._trees.load(str(folder / "trees.ann"))

    @property
    def ids(self) -> Array:
        return self._arrays["ids"]

    @property
    def passed_over(self) -> Array:
        """Contents in its range that had no file when it was made, and may have one again."""
        return self._arrays["passed-over"]

    @property
    def place_counts(self) -> Array:
        return self._arrays["place-counts"]

    def coder(self, name: str) -> Coder:
        if name not in self._coders:
            self._coders[name] = unpack_model(
                bytes(self._coder_files[name]), "coder", [Coder], name
            )
        return self._coders[name]

    def distances(self, name: str, query: Array, rows: Array | slice) -> Array:
        codes, lengths = (self._arrays[f"{name}.{part}"][rows] for part in ("codes", "lengths"))
        return self.coder(name).distances(query, codes, lengths)

    def layout_distances(self, costs: Array, rows: Array | slice) -> Array:
        """(16 × 16, 256) costs of each label in each cell -> their sum for each image."""
        unit = costs.max() / 255
        tables = np.rint(costs / unit).astype(np.uint8)
        grids = self._arrays["grids"]
        sums = np.zeros(len(self.ids[rows]), np.uint16)
        for cell in np.flatnonzero(tables.any(axis=1)):
            sums += cv2.LUT(grids[cell][rows][None], tables[cell])[0]
        distances: Array = sums * np.float32(unit)
        return distances

    def nearest_in_trees(self, queries: Mapping[str, Array], count: int) -> Array:
        """Rows, nearest first."""
        weights = self.manifest.tree_weights
        parts = [
            self.coder(n).project(queries[n]) * tree_scale(self.coder(n), w)
            for n, w in weights.items()
        ]
        found = self._trees.get_nns_by_vector(
            [*np.concatenate(parts).tolist(), 0], count, SEARCH_FACTOR * count
        )
        rows: Array = self._arrays["tree-order"][found]
        return rows


SEARCH_FACTOR = 150  # Annoy looks at this many items for each that it returns


def tree_scale(coder: Coder, weight: float) -> float:
    return float((weight / coder.spread) ** 0.5)
