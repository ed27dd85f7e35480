"""Finding a data set's images, labels and class list under the names that they usually have."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from labelsearch.images import SUFFIXES

Item = TypeVar("Item")

# Ours first, then VOC's, ADE20K's, SIFT Flow's and CamVid's.
IMAGE_FOLDERS = ("images", "JPEGImages", "imgs", "701_StillsRaw_full", "CamVid_RGB")
LABEL_FOLDERS = (
    *("labels", "masks", "SegmentationClass", "SegmentationClassPNG", "annotations"),
    *("SemanticLabels", "LabeledApproved_full", "CamVid_Label"),
)
CLASS_FILES = (
    *("classes.txt", "classes.csv", "class_names.txt", "labels.txt", "labelmap.txt"),
    *("objectInfo150.txt", "objectInfo150.csv", "label_colors.txt", "class_dict.csv", "codes.txt"),
)
VOC_CLASSES = (
    *("background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair"),
    *("cow", "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)
SEGNET_CAMVID_CLASSES = (
    *("sky", "building", "pole", "road", "pavement", "tree", "sign", "fence", "car", "pedestrian"),
    *("bicyclist", "void"),
)
_LABEL_ENDING = re.compile(r"(_l|_p|_mask|_label|\.regions)$")


def child(folder: Path, names: Iterable[str]) -> Path | None:
    """The first of these names that the folder has, in any letter case."""
    present = {name.casefold(): name for name in os.listdir(folder)}
    found = (present[name.casefold()] for name in names if name.casefold() in present)
    return next((folder / name for name in found), None)


def split_folders(root: Path) -> list[tuple[Path, Path]]:
    """CamVid's pairs: train/ with trainannot/ or train_labels/, and so on."""
    return [
        (images, labels)
        for split in ("train", "val", "test")
        if (images := child(root, [split]))
        and (labels := child(root, [f"{split}annot", f"{split}_labels"]))
    ]


def files_below(folder: Path, suffixes: Collection[str], skip: Path | None = None) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [n for n in folders if not n.startswith(".") and Path(parent, n) != skip]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        found += [path for path in paths if path.suffix.lower() in suffixes]
    return sorted(found)


def name_below(path: Path, folder: Path) -> str:
    return path.relative_to(folder).with_suffix("").as_posix()


def without_label_ending(name: str) -> str:
    return _LABEL_ENDING.sub("", name.casefold())


def without_image_suffix(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in SUFFIXES else name


class NameIndex(Generic[Item]):
    """Looks items up by their path without its suffix, or by as much of its end as is given."""

    def __init__(self, named: Iterable[tuple[str, Item]]) -> None:
        self._by_stem: dict[str, list[tuple[str, Item]]] = defaultdict(list)
        for name, item in named:
            self._by_stem[_stem(name)].append((name, item))

    def find(self, name: str) -> Sequence[Item]:
        """The best matches: more than one if the name is ambiguous."""
        named = self._by_stem.get(_stem(name), [])
        exact = [item for own, item in named if own == name]
        any_case = [item for own, item in named if own.casefold() == name.casefold()]
        return exact or any_case or [item for own, item in named if _one_ends_other(own, name)]


def _stem(name: str) -> str:
    return name.rpartition("/")[2].casefold()


def _one_ends_other(one: str, other: str) -> bool:
    one, other = f"/{one.casefold()}", f"/{other.casefold()}"
    return one.endswith(other) or other.endswith(one)
