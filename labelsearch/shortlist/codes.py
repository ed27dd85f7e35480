"""A descriptor in a few bytes: its leading principal components, and the length of the rest."""

from dataclasses import dataclass

import numpy as np

from labelsearch.arrays import TINY, Array, squared_distances

DIMENSIONS = {"color": 32, "gist": 48, "semantic": 48, "label": 48}
USUAL_DIMENSIONS = 64
_ROWS_AT_ONCE = 2048  # as floats, they stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Coder:
    mean: Array
    axes: Array  # (values, dimensions)
    steps: Array  # (dimensions,): what one unit of a code stands for
    spread: float
    """Of a typical query's squared distances, by which fusion will divide them."""

    @classmethod
    def fit(cls, sample: Array, dimensions: int) -> "Coder":
        from sklearn.utils.extmath import randomized_svd

        mean = sample.mean(axis=0)
        centred = sample - mean
        axes = randomized_svd(centred, min(dimensions, *sample.shape), random_state=0)[2].T
        steps = (1.25 * np.abs(centred @ axes).max(axis=0) + np.float32(1e-6)) / 127
        spread = np.median(squared_distances(centred[:200], centred).std(axis=1)) + TINY
        return cls(mean, np.ascontiguousarray(axes), steps, float(spread))

    def project(self, vectors: Array) -> Array:
        projected: Array = (vectors - self.mean) @ self.axes
        return projected

    def encode(self, vectors: Array) -> tuple[Array, Array]:
        """int8 codes, and the whole squared length of each centred vector."""
        codes = np.rint(self.project(vectors) / self.steps).clip(-127, 127).astype(np.int8)
        return codes, ((vectors - self.mean) ** 2).sum(axis=1)

    def distances(self, query: Array, codes: Array, lengths: Array) -> Array:
        """Squared distances, as if what the codes leave out were at right angles to the query."""
        probe = -2 * self.project(query) * self.steps
        squared: Array = lengths + ((query - self.mean) ** 2).sum()
        for start in range(0, len(codes), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            squared[rows] += codes[rows].astype(np.float32) @ probe
        return squared
