"""Scoring a catalog against queries: the first ranking, the re-ranking, and the hits."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from labelsearch.arrays import Array
from labelsearch.db import files
from labelsearch.descriptors import is_layout
from labelsearch.descriptors.label_map import LABEL_MAP, LabelMap
from labelsearch.errors import CatalogError
from labelsearch.extractor import Extractor
from labelsearch.images import ImageSource
from labelsearch.ranking import (
    best_first,
    blend,
    default_rerank_weight,
    even_weights,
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
    if not len(snapshot.memory.sample.ids):
        raise CatalogError("the catalog has no images; run 'labelsearch index DIR' first")
    names = list(options.names)
    if options.label_maps or any(map(is_layout, options.rerank)):
        names.append(LABEL_MAP.name)
    for name in names:
        snapshot.descriptor(name)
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
        self._vectors = {n: snapshot.encoding(n).unpack([query.packed[n]]) for n in options.names}
        self._reference = self._distances(snapshot.memory.sample)
        self._left_out = self._own_content()
        self._ids: Array = np.empty(0, np.int64)
        self._squared: dict[str, Array] = {name: np.empty(0) for name in options.names}

    def consider(self, block: Block) -> None:
        is_sample = block is self._snapshot.memory.sample
        squared = self._reference if is_sample else self._distances(block)
        allowed = block.ids != self._left_out
        self._ids = np.append(self._ids, block.ids[allowed])
        self._squared = {n: np.append(old, squared[n][allowed]) for n, old in self._squared.items()}
        self._keep_best(even_weights(self._options.using), self._options.shortlist)

    def results(self) -> Results:
        options, snapshot = self._options, self._snapshot
        packed_labels = self._query.packed.get(LABEL_MAP.name)
        own_labels = LabelMap.unpack(packed_labels) if packed_labels else None
        weights = even_weights(options.using)
        if options.rerank:
            by_layout = own_labels if any(map(is_layout, options.rerank)) else None
            usual = default_rerank_weight(by_layout.confidence if by_layout else None)
            weight = usual if options.rerank_weight is None else options.rerank_weight
            weights = blend(weights, even_weights(options.rerank), weight)
        parts = self._keep_best(weights, options.k)
        hit_labels = snapshot.label_maps(self._ids) if options.label_maps else {}
        return Results(
            self._query.path,
            self._hits(parts),
            classes=snapshot.memory.classes,
            query_labels=own_labels.labels if own_labels else None,
            hit_labels={i: stored.labels for i, stored in hit_labels.items()},
        )

    def _distances(self, block: Block) -> dict[str, Array]:
        return {
            name: self._snapshot.vectors(block, name).squared_distances(vector)
            for name, vector in self._vectors.items()
        }

    def _keep_best(self, weights: dict[str, float], count: int) -> dict[str, Array]:
        parts = score_parts(self._squared, self._reference, weights, self._options.fusion)
        order = best_first(self._ids, total(parts), count)
        self._ids = self._ids[order]
        self._squared = {name: squared[order] for name, squared in self._squared.items()}
        return {name: part[order] for name, part in parts.items()}

    def _own_content(self) -> int | None:
        """Remember the query's own paths; return its content if no other file has it."""
        self._own_paths: set[bytes] = set()
        if self._query.path is None:
            return None
        connection, real = self._snapshot.connection, os.path.realpath(self._query.path)
        named = [files.find(connection, os.fsencode(path)) for path in (self._query.path, real)]
        content = self._query.content or next((f.content_id for f in named if f), None)
        if content is None:
            return None
        copies = files.of_contents(connection, [content])[content]
        self._own_paths = {f.path for f in copies if os.path.realpath(f.path) == os.fsencode(real)}
        return content if len(self._own_paths) == len(copies) else None

    def _hits(self, parts: dict[str, Array]) -> list[Hit]:
        copies = files.of_contents(self._snapshot.connection, self._ids)
        scores = total(parts).tolist()
        hits = []
        for place, content in enumerate(self._ids.tolist()):
            others = (file.path for file in copies[content] if file.path not in self._own_paths)
            path, *other_paths = (Path(os.fsdecode(path)) for path in others)
            distances = {n: float(squared[place]) ** 0.5 for n, squared in self._squared.items()}
            added = {name: float(part[place]) for name, part in parts.items()}
            hits.append(
                Hit(place + 1, scores[place], path, tuple(other_paths), distances, added, content)
            )
        return hits
