"""Picking, from a large catalog's shortlist, the few images that are worth scoring exactly."""

from collections.abc import Callable, Sequence

import numpy as np

from labelsearch.arrays import Array
from labelsearch.db import contents
from labelsearch.descriptors import is_layout
from labelsearch.descriptors.label_map import LABEL_MAP
from labelsearch.layout.conditions import matches
from labelsearch.layout.distances import painting_costs
from labelsearch.layout.painting import GRID
from labelsearch.ranking import FUSIONS, Weights, best_first
from labelsearch.search.contest import Contest
from labelsearch.search.measures import Measures
from labelsearch.search.options import LAYOUT, WHERE, SearchOptions, Stages
from labelsearch.search.selection import Selection
from labelsearch.shortlist.segment import LAYOUT_GRID, Segment

# Codes lose detail, so more candidates are taken than are wanted.
_SPARE_SHARE, _MARGIN = 0.25, 150
_ROUGH_FACTOR = 3  # times as many again for ranks and layouts, which the codes follow less well
TREES_PAY_FROM = 50_000


def can_shortlist(measures: Measures, stages: Stages, options: SearchOptions) -> bool:
    """Not where class weights change the first ranking, since the codes know nothing of them."""
    snapshot = measures.snapshot
    names = [*stages.first, *(() if stages.shortlist else stages.second)]
    if options.exact or (options.is_weighted and any(map(is_layout, names))):
        return False
    needed = {LABEL_MAP.name if name in (LAYOUT, WHERE) else name for name in names}
    needed |= {LABEL_MAP.name} if options.where is not None else set()
    versions = {name: snapshot.memory.versions[name] for name in needed}
    segments = snapshot.segments
    return bool(segments) and all(versions.items() <= s.manifest.versions.items() for s in segments)


class Candidates:
    def __init__(self, measures: Measures, selection: Selection, options: SearchOptions) -> None:
        self._measures, self._snapshot, self._fusion = measures, measures.snapshot, options.fusion
        self._allowed = [_allowed_rows(segment, selection) for segment in self._snapshot.segments]

    def for_contest(self, contest: Contest) -> Array:
        """Live content ids, in order."""
        weights = contest.first_weights()
        wanted = contest.wanted + 2  # the query's own may be among them
        count = wanted + max(int(_SPARE_SHARE * wanted), _MARGIN)
        count *= _ROUGH_FACTOR if self._fusion != "score" or LAYOUT in weights else 1
        rankers = [
            self._ranker(segment, rows, contest, weights)
            for segment, rows in zip(self._snapshot.segments, self._allowed, strict=True)
        ]
        return np.unique(np.concatenate([self._live(ranker, count) for ranker in rankers]))

    def _live(self, ranker: Callable[[int], Array], count: int) -> Sequence[int] | Array:
        """Images removed since the segment was made must not take the place of others."""
        asked = count
        while True:
            ids = ranker(asked)
            live = np.isin(ids, contents.live_among(self._snapshot.connection, ids))
            if len(ids) < asked or live.sum() >= 0.9 * count:
                return ids[live][:count]
            asked *= 4

    def _ranker(
        self, segment: Segment, rows: Array | slice, contest: Contest, weights: Weights
    ) -> Callable[[int], Array]:
        """From a count to that many of the segment's ids, best first."""
        queries = {
            name: contest.query_vector(name) for name in weights if name not in (LAYOUT, WHERE)
        }
        ids = segment.ids[rows]
        scores: list[Array] = []
        is_usual = self._fusion == "score" and weights == segment.manifest.tree_weights
        has_trees = is_usual and isinstance(rows, slice) and len(ids) >= TREES_PAY_FROM

        def best(count: int) -> Array:
            if has_trees and count < len(ids) // 50:
                found: Array = ids[segment.nearest_in_trees(queries, count)]
                if len(found) == count:
                    return found
            if not scores:
                scores.append(self._scores(segment, rows, contest, weights, queries))
            chosen: Array = ids[best_first(ids, scores[0], count)]
            return chosen

        return best if len(ids) else lambda count: ids

    def _scores(
        self,
        segment: Segment,
        rows: Array | slice,
        contest: Contest,
        weights: Weights,
        queries: dict[str, Array],
    ) -> Array:
        if WHERE in weights and self._measures.condition:
            return self._measures.condition.degree(segment.place_counts)[rows]
        scores = np.zeros(len(segment.ids[rows]), np.float32)
        for name, weight in weights.items():
            if name == LAYOUT and self._measures.painting:
                fine = painting_costs(self._measures.painting, self._measures.class_weights)
                step = GRID // LAYOUT_GRID
                costs = fine.reshape(LAYOUT_GRID, step, LAYOUT_GRID, step, -1).sum(axis=(1, 3))
                squared = segment.layout_distances(costs.reshape(LAYOUT_GRID**2, -1), rows)
            else:
                squared = segment.distances(name, queries[name], rows)
            scores += weight * FUSIONS[self._fusion](squared, contest.reference[name])
        return scores


def _allowed_rows(segment: Segment, selection: Selection) -> Array | slice:
    if selection.condition is None and selection.under is None:
        return slice(None)
    allowed = np.ones(len(segment.ids), bool)
    if selection.condition:
        allowed &= matches(selection.condition, segment.place_counts)
    if selection.under:
        allowed &= np.isin(segment.ids, selection.ids_under)
    return slice(None) if allowed.all() else np.flatnonzero(allowed)
