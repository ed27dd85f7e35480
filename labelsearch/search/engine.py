"""Scoring a catalog against queries: the first ranking, the re-ranking, and the hits."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from labelsearch.arrays import Array
from labelsearch.db import files
from labelsearch.descriptors import APPEARANCE
from labelsearch.descriptors.label_map import LABEL_MAP, unpack_confidence, unpack_labels
from labelsearch.extractor import Extractor
from labelsearch.images import ImageSource
from labelsearch.ranking import (
    EVEN_WEIGHT,
    Weights,
    best_first,
    blend,
    even_weights,
    guarded_weight,
    same_subject,
    score_parts,
    total,
)
from labelsearch.search.options import SearchOptions
from labelsearch.search.queries import Query, described_queries
from labelsearch.search.results import Hit, Results
from labelsearch.search.snapshot import Block, Snapshot

_QUERIES_PER_SCAN = 256


def search(
    snapshot: Snapshot, extractor: Extractor, images: Sequence[ImageSource], options: SearchOptions
) -> Iterator[Results]:
    needs_labels = options.label_maps or options.is_guarded
    names = [*options.measured, *([LABEL_MAP.name] if needs_labels else [])]
    snapshot.require(names)
    queries = described_queries(snapshot, extractor, images, names)
    while batch := list(islice(queries, _QUERIES_PER_SCAN)):
        runs = [None if query.error else _Run(snapshot, query, options) for query in batch]
        for block in snapshot.blocks() if any(runs) else ():
            for readable in filter(None, runs):
                readable.consider(block)
        for query, run in zip(batch, runs, strict=True):
            yield run.results() if run else Results(query.path, error=query.error)


class _Run:
    """One query, and the best candidates that it has met so far."""

    def __init__(self, snapshot: Snapshot, query: Query, options: SearchOptions) -> None:
        self._snapshot, self._query, self._options = snapshot, query, options
        self._vectors = {
            n: snapshot.encoding(n).unpack([query.packed[n]]) for n in options.measured
        }
        self._reference = self._distances(snapshot.memory.sample)
        self._own_paths, self._left_out = self._own_files()
        self._ids: Array = np.empty(0, np.int64)
        self._squared: dict[str, Array] = {name: np.empty(0) for name in options.measured}

    def consider(self, block: Block) -> None:
        is_sample = block is self._snapshot.memory.sample
        squared = self._reference if is_sample else self._distances(block)
        allowed = ~np.isin(block.ids, self._left_out)
        self._ids = np.append(self._ids, block.ids[allowed])
        self._squared = {n: np.append(old, squared[n][allowed]) for n, old in self._squared.items()}
        self._keep_best(even_weights(self._options.using), self._options.shortlist)

    def results(self) -> Results:
        options, snapshot = self._options, self._snapshot
        weights: Weights = even_weights(options.using)
        if options.rerank:
            weights = blend(weights, even_weights(options.rerank), self._rerank_weight())
        parts = self._keep_best(weights, options.k)
        own_labels = self._query.packed.get(LABEL_MAP.name)
        return Results(
            self._query.path,
            self._hits(parts),
            classes=snapshot.memory.classes,
            query_labels=unpack_labels(own_labels) if own_labels else None,
            hit_labels=snapshot.label_maps(self._ids) if options.label_maps else {},
        )

    def _rerank_weight(self) -> float | Array:
        if self._options.is_guarded:
            looks = {name: self._squared[name] for name in APPEARANCE}
            confidence = unpack_confidence(self._query.packed[LABEL_MAP.name])
            sameness = same_subject(looks, self._reference, self._snapshot.memory.population)
            return guarded_weight(confidence, sameness)
        return EVEN_WEIGHT if self._options.rerank_weight is None else self._options.rerank_weight

    def _distances(self, block: Block) -> dict[str, Array]:
        return {
            name: self._snapshot.vectors(block, name).squared_distances(vector)
            for name, vector in self._vectors.items()
        }

    def _keep_best(self, weights: Weights, count: int) -> dict[str, Array]:
        parts = score_parts(self._squared, self._reference, weights, self._options.fusion)
        order = best_first(self._ids, total(parts), count)
        self._ids = self._ids[order]
        self._squared = {name: squared[order] for name, squared in self._squared.items()}
        return {name: part[order] for name, part in parts.items()}

    def _own_files(self) -> tuple[set[bytes], list[int]]:
        """The paths that lead to the query's own file, and the contents that have no other."""
        if self._query.path is None:
            return set(), []
        connection, real = (
            self._snapshot.connection,
            os.fsencode(os.path.realpath(self._query.path)),
        )
        # If the file was edited since it was indexed, its path and its bytes have different ones.
        named = (files.find(connection, path) for path in {os.fsencode(self._query.path), real})
        contents = {self._query.content, *(file.content_id for file in named if file)}
        copies = files.of_contents(connection, filter(None, contents))
        own = {f.path for same in copies.values() for f in same if os.path.realpath(f.path) == real}
        return own, [i for i, same in copies.items() if all(f.path in own for f in same)]

    def _hits(self, parts: dict[str, Array]) -> list[Hit]:
        copies = files.of_contents(self._snapshot.connection, self._ids)
        scores = total(parts).tolist()
        hits = []
        for place, content in enumerate(self._ids.tolist()):
            others = (file.path for file in copies[content] if file.path not in self._own_paths)
            path, *other_paths = (Path(os.fsdecode(path)) for path in others)
            distances = {n: float(self._squared[n][place]) ** 0.5 for n in self._options.names}
            added = {name: float(part[place]) for name, part in parts.items()}
            hits.append(
                Hit(place + 1, scores[place], path, tuple(other_paths), distances, added, content)
            )
        return hits
