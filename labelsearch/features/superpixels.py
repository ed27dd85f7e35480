"""Superpixels, and the sums and neighbours that everything else needs of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import cv2
import numpy as np

from labelsearch.arrays import Array
from labelsearch.features.frame import Frame, grey_at, once_per_frame, rgb_at
from labelsearch.images import WORKING_SIDE


@dataclass(frozen=True, eq=False)
class Regions:
    """A partition of the frame. ``ids`` is (height, width), with every value in 0..count-1."""

    ids: Array

    @cached_property
    def flat(self) -> Array:
        return self.ids.ravel().astype(np.intp, copy=False)

    @cached_property
    def areas(self) -> Array:
        return np.bincount(self.flat)

    @property
    def count(self) -> int:
        return len(self.areas)

    def means(self, planes: Array) -> Array:
        """(height, width) or (height, width, planes) -> (count, planes) float32."""
        columns = planes.reshape(len(self.flat), -1).T
        sums = np.stack([np.bincount(self.flat, column) for column in columns], axis=1)
        means: Array = (sums / self.areas[:, None]).astype(np.float32)
        return means

    @cached_property
    def centroids(self) -> Array:
        """(count, 2) rows and columns, as shares of the frame."""
        return self.means(pixel_centres(self.ids.shape))

    @cached_property
    def points(self) -> Array:
        """The centroids in working pixels."""
        points: Array = self.centroids * WORKING_SIDE
        return points

    @cached_property
    def borders(self) -> tuple[Array, Array]:
        """(edges, 2) pairs that touch, lower id first, and each border's length in pixels."""
        ids = self.ids.astype(np.int32 if self.count < 2**15 else np.int64, copy=False)
        keys = []
        for one, other in ((ids[:, :-1], ids[:, 1:]), (ids[:-1], ids[1:])):
            key = np.minimum(one, other) * self.count + np.maximum(one, other)
            keys.append(np.compress((one != other).ravel(), key))
        pairs, lengths = np.unique(np.concatenate(keys), return_counts=True)
        return np.stack(np.divmod(pairs.astype(np.intp), self.count), axis=1), lengths


@cache
def pixel_centres(shape: tuple[int, int]) -> Array:
    """(height, width, 2) rows and columns, as shares of the frame."""
    centres: Array = (np.indices(shape) + 0.5) / np.reshape(shape, (2, 1, 1))
    return centres.transpose(1, 2, 0)


def watershed(frame: Frame, side: int, sigma: float, spacing: int) -> Regions:
    """Flood from the extrema of the Laplacian of Gaussian (Singh and Košecká, section 3.2).

    The paper floods the Laplacian's own relief. This floods by colour difference, which follows
    borders between colours of equal brightness too, and which OpenCV does several times faster.
    """
    blurred = cv2.GaussianBlur(grey_at(frame, side), (0, 0), sigma)
    laplacian = cv2.Laplacian(blurred, cv2.CV_32F) + _tie_breaker(side)
    window = np.ones((spacing, spacing), np.uint8)
    extreme = (laplacian == cv2.dilate(laplacian, window)) | (
        laplacian == cv2.erode(laplacian, window)
    )
    seeds = np.zeros((side, side), np.int32)
    seeds[extreme] = np.arange(1, np.count_nonzero(extreme) + 1)
    # OpenCV gives up the outermost pixels, so it gets a rim to give up.
    rgb = cv2.copyMakeBorder(rgb_at(frame, side), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    basins = cv2.watershed(rgb, np.pad(seeds, 1))
    return Regions(_join_ridges(basins, rgb) - 1)


@cache
def _tie_breaker(side: int) -> Array:
    """Noise far below one grey level, which gives flat areas seeds and plateaus only one."""
    return np.random.RandomState(0).uniform(0, 1e-5, (side, side)).astype(np.float32)


def _join_ridges(basins: Array, rgb: Array) -> Array:
    """Give each pixel between basins to the neighbour nearest in colour, and drop the rim."""
    width = basins.shape[1]
    flat = basins.ravel()
    colours = rgb.reshape(-1, 3).T.astype(np.int16, order="C")
    ridge = np.flatnonzero(np.pad(basins[1:-1, 1:-1] <= 0, 1))
    while len(ridge):
        around = ridge + np.array([[-1], [1], [-width], [width]])
        difference = sum(np.abs(plane.take(around) - plane.take(ridge)) for plane in colours)
        neighbours = flat.take(around)
        # One integer that sorts by colour difference and carries the basin in its low bits.
        cost = np.where(
            neighbours > 0, np.left_shift(difference, 20, dtype=np.int32) | neighbours, 1 << 30
        )
        flat[ridge] = cost.min(axis=0) & ((1 << 20) - 1)
        ridge = ridge[flat[ridge] == 0]
    return basins[1:-1, 1:-1]


def slic(frame: Frame) -> Regions:
    """About 400 compact superpixels, standing in for those of Veksler that Huang et al. use."""
    from skimage.segmentation import slic

    return Regions(slic(frame.rgb, n_segments=420, compactness=20, start_label=0))


SUPERPIXELS: dict[str, Callable[[Frame], Regions]] = {
    "watershed": partial(watershed, side=128, sigma=1.0, spacing=9),
    "fine-watershed": partial(watershed, side=256, sigma=2.0, spacing=13),
    "slic": slic,
}


@once_per_frame
def superpixels(frame: Frame, kind: str) -> Regions:
    return SUPERPIXELS[kind](frame)
