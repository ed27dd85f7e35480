"""Blending another engine's order with our distances."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np

from labelsearch.arrays import Array
from labelsearch.descriptors import APPEARANCE
from labelsearch.ranking import even_weights, layout_weight, same_subject, score_parts, total

# An engine's results are the tail of its scores, and lie close together there. This spread makes
# a weight mean about what it does in a search of a catalog.
ORDER_SPREAD = 0.2


def order_scores(count: int) -> Array:
    """Scores that fall as normal values in this order would be expected to.

    An engine's own scores are not used: they come on any scale, in either direction, or not at all.
    """
    spread = NormalDist(sigma=ORDER_SPREAD)
    return np.array([spread.inv_cdf(1 - (place + 0.5) / count) for place in range(count)])


def reranking_scores(
    squared: Mapping[str, Array], by: Sequence[str], weight: float | None, confidence: float
) -> Array:
    """For entries in the engine's order. Without a ``weight``, look-alikes do not sink."""
    ours = total(score_parts(squared, squared, even_weights(by)))
    if weight is None:
        weight = layout_weight(confidence)
        looks = {name: squared[name] for name in APPEARANCE}
        by_looks = total(score_parts(looks, looks, even_weights(APPEARANCE)))
        ours += same_subject(looks, looks) * np.maximum(by_looks - ours, 0)
    return total({"engine": (1 - weight) * order_scores(len(ours)), "ours": weight * ours})
