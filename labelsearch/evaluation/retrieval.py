"""How good rankings are: by judged relevance, and by how well true layouts agree."""

from collections.abc import Mapping, Sequence

import numpy as np

from labelsearch.arrays import Array
from labelsearch.classes import VOID
from labelsearch.errors import LabelsearchError
from labelsearch.scene import resample_labels

LAYOUT_GRID = 32

Run = Mapping[str, Sequence[str]]
"""Each query's documents, best first."""
Qrels = Mapping[str, Mapping[str, int]]
"""Each query's judged documents; relevant from 1."""


def relevance_scores(run: Run, qrels: Qrels, k: int = 10) -> dict[str, float]:
    """Means over the queries that are in both, computed by trec_eval's own code."""
    import pytrec_eval

    judged = {query: dict(qrels[query]) for query in run if qrels.get(query)}
    if not judged:
        raise LabelsearchError("no query has relevance judgements; check that their ids agree")
    measures = {"mAP": "map", f"P@{k}": f"P_{k}", f"nDCG@{k}": f"ndcg_cut_{k}", "MRR": "recip_rank"}
    scored = {q: {doc: float(-rank) for rank, doc in enumerate(run[q])} for q in judged if run[q]}
    values = pytrec_eval.RelevanceEvaluator(judged, set(measures.values())).evaluate(scored)
    return {
        title: sum(query[measure] for query in values.values()) / len(judged)
        for title, measure in measures.items()
    }


def layout_grid(mask: Array) -> Array:
    return resample_labels(mask, (LAYOUT_GRID, LAYOUT_GRID))


def layout_score(run: Run, grids: Mapping[str, Array], k: int = 10) -> float:
    """Layout@k: the share of a query's labelled cells that have the same label in a result.

    Averaged over the top k, then over the queries that have a labelled cell.
    """
    scores = []
    for query, documents in run.items():
        labelled = grids[query] != VOID
        if labelled.any():
            shares = [(grids[doc] == grids[query])[labelled].mean() for doc in documents[:k]]
            scores.append(np.mean(shares or [0]))
    if not scores:
        raise LabelsearchError("no query's mask has a labelled pixel")
    return float(np.mean(scores))
