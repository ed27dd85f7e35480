"""The small label map that a catalog keeps of each image."""

import struct
import zlib
from dataclasses import dataclass

import numpy as np

from labelsearch.arrays import Array
from labelsearch.descriptors.base import Descriptor, Subject

SIDE = 96  # divides into thirds, quarters and a 32×32 grid
_CONFIDENCE = struct.Struct("<f")


@dataclass(frozen=True, eq=False)
class LabelMap:
    labels: Array  # (96, 96) uint8 class numbers, VOID where unlabelled
    confidence: float

    @classmethod
    def unpack(cls, packed: bytes) -> "LabelMap":
        labels = np.frombuffer(zlib.decompress(packed[_CONFIDENCE.size :]), np.uint8)
        return cls(labels.reshape(SIDE, SIDE), _CONFIDENCE.unpack_from(packed)[0])


class _StoredLabels(Descriptor):
    """Keyed and stored as a descriptor is, but compressed, and never ranked by."""

    def packed(self, subject: Subject) -> bytes:
        labels = zlib.compress(self.vector(subject).tobytes(), 3)
        return _CONFIDENCE.pack(subject.scene.confidence) + labels


LABEL_MAP = _StoredLabels(
    "label map",
    lambda subject: subject.scene.label_map((SIDE, SIDE)),
    {"version": 1, "side": SIDE},
    model="labels",
)
