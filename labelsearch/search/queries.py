"""Turning query images into vectors, from the catalog where it has them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from labelsearch.db import contents, files
from labelsearch.errors import CatalogError, ImageError, LabelsearchError
from labelsearch.extractor import STORED, Extractor
from labelsearch.images import ImageSource
from labelsearch.paths import real_path
from labelsearch.search.snapshot import Snapshot
from labelsearch.stamps import current_stamp, file_digest
from labelsearch.workers import parallel_map

_INLINE_BELOW = 100


@dataclass(frozen=True)
class Query:
    path: Path | None
    packed: Mapping[str, bytes] = field(default_factory=dict)
    content: int | None = None
    """Its id, if the catalog has described the same bytes."""
    error: LabelsearchError | None = None


def described_queries(
    snapshot: Snapshot, extractor: Extractor, images: Sequence[ImageSource], names: Sequence[str]
) -> Iterator[Query]:
    paths = [path_of(image) for image in images]
    known = [known_content(snapshot, path, names) for path in paths]
    new = [path or image for image, path, i in zip(images, paths, known, strict=True) if i is None]
    if new:
        _check_computable(snapshot, names)
    extracted = parallel_map(partial(_describe, extractor, names), new, inline_below=_INLINE_BELOW)
    for path, content in zip(paths, known, strict=True):
        if content is not None:
            yield Query(path, {n: snapshot.packed(n, [content])[content] for n in names}, content)
        elif isinstance(packed := next(extracted), ImageError):
            yield Query(path, error=packed)
        else:
            yield Query(path, packed)


def path_of(image: ImageSource) -> Path | None:
    """Absolute, with the file's own name kept even if it is a link."""
    if not isinstance(image, str | os.PathLike):
        return None
    path = Path(image).expanduser()
    return real_path(path.parent) / path.name


def known_content(snapshot: Snapshot, path: Path | None, names: Sequence[str]) -> int | None:
    if path is None:
        return None
    file = files.find(snapshot.connection, os.fsencode(path))
    if file and file.content_id and file.stamp == current_stamp(path):
        return file.content_id
    try:
        digest = file_digest(path)
    except ImageError:
        return file.content_id if file and not path.exists() else None  # on an unplugged drive
    wanted = {snapshot.memory.descriptors[name].id for name in names}
    if wanted <= contents.described(snapshot.connection, [digest])[digest]:
        return contents.ids_of(snapshot.connection, [digest])[digest]
    return None


def _check_computable(snapshot: Snapshot, names: Sequence[str]) -> None:
    for name in names:
        current = name in STORED and STORED[name].fingerprint(snapshot.memory.model_digests)
        if current != snapshot.memory.descriptors[name].fingerprint:
            raise CatalogError(
                f"another release computed this catalog's {name}; query by an indexed image, "
                "or run 'labelsearch index' to compute it again"
            )


def _describe(
    extractor: Extractor, names: Sequence[str], image: ImageSource
) -> dict[str, bytes] | ImageError:
    try:
        return extractor.describe(image, names)
    except ImageError as error:
        return error


def stored_vectors(
    snapshot: Snapshot, path: Path, fingerprints: Mapping[str, str]
) -> dict[str, bytes] | None:
    """A file's descriptors, if the catalog has its bytes described in just these ways."""
    own = snapshot.memory.descriptors
    if any(
        name not in own or own[name].fingerprint != wanted for name, wanted in fingerprints.items()
    ):
        return None
    content = known_content(snapshot, path, list(fingerprints))
    if content is None:
        return None
    found = {name: snapshot.packed(name, [content]).get(content, b"") for name in fingerprints}
    return found if all(found.values()) else None
