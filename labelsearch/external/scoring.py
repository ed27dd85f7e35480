"""Blending another engine's order with our distances."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np

from labelsearch.arrays import Array
from labelsearch.descriptors import APPEARANCE
from labelsearch.ranking import even_weights, guarded_weight, score_parts, total


def order_scores(count: int) -> Array:
    """The standard scores that normal values in this order would be expected to have.

    An engine's own scores are not used: they come on any scale, in either direction, or not at all.
    """
    return np.array([NormalDist().inv_cdf(1 - (place + 0.5) / count) for place in range(count)])


def reranking_scores(
    squared: Mapping[str, Array], by: Sequence[str], weight: float | None, confidence: float
) -> Array:
    """For entries in the engine's order. Without a ``weight``, each gets the guarded default."""
    ours = total(score_parts(squared, squared, even_weights(by)))
    theirs = order_scores(len(ours))
    weights: float | Array
    if weight is None:
        looks = {name: squared[name] for name in APPEARANCE}
        guarded = guarded_weight(looks, looks, confidence)
        # The guard keeps a look-alike from sinking. It must not keep one that was ranked low down.
        weights = np.where(ours > theirs, guarded.max(), guarded)
    else:
        weights = weight
    return total({"engine": (1 - weights) * theirs, "ours": weights * ours})
