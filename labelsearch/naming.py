"""Finding files by name, as masks, lists and judgements refer to them."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from labelsearch.images import SUFFIXES

Item = TypeVar("Item")


def files_below(folder: Path, suffixes: Collection[str], skip: Path | None = None) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [n for n in folders if not n.startswith(".") and Path(parent, n) != skip]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        found += [path for path in paths if path.suffix.lower() in suffixes]
    return sorted(found)


def name_below(path: Path, folder: Path) -> str:
    return path.relative_to(folder).with_suffix("").as_posix()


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
