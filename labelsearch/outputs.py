"""Writing files without harming any: checks first, then an atomic replacement."""

import io
import os
import secrets
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from PIL import Image, PngImagePlugin

from labelsearch.errors import ImageError, LabelsearchError
from labelsearch.images import SUFFIXES, opened
from labelsearch.paths import PathLike, file_identity

_SIGNATURE = ("Software", "labelsearch")
EXPORT_MARK = b"labelsearch export"
_SQLITE_START = b"SQLite format 3\0"


def signed_png(picture: Image.Image) -> bytes:
    """A PNG that a later run can tell from a user's picture, and so may replace."""
    notes = PngImagePlugin.PngInfo()
    notes.add_text(*_SIGNATURE)
    content = io.BytesIO()
    picture.save(content, "PNG", pnginfo=notes, compress_level=3)
    return content.getvalue()


def is_ours(path: Path) -> bool:
    try:
        with opened(path) as picture:
            return picture.info.get(_SIGNATURE[0]) == _SIGNATURE[1]
    except ImageError:
        return False


def _is_precious(path: Path) -> bool:
    """Whether the file is a picture that we did not make, or a database."""
    try:
        with opened(path):
            return not is_ours(path)
    except ImageError:
        with path.open("rb") as file:
            return path.suffix.lower() in SUFFIXES or file.read(16) == _SQLITE_START


def _archive_kind(path: Path) -> str | None:
    """Models, exports and users' own embeddings are all called .npz."""
    if not zipfile.is_zipfile(path):
        return None
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if archive.comment == EXPORT_MARK:
            return "an export"
        if "header.npy" in archive.namelist():
            return "a model"
    return "an archive"


def check_outputs(
    outputs: Iterable[Path], inputs: Iterable[PathLike] = (), kind: str | None = None
) -> None:
    """Refuse outputs that are an input (by any link), a user's picture, or one another.

    An archive may be replaced only by one of its own ``kind``: "a model" or "an export".
    """
    protected = {file_identity(path) for path in inputs} - {None}
    seen = set()
    for path in outputs:
        if file_identity(path) in protected:
            raise LabelsearchError(f"{path} is one of the inputs; choose another place to write")
        if path.exists() and not path.is_file():
            raise LabelsearchError(f"{path} is not a regular file; name a file to write")
        if path.exists() and _is_precious(path):
            raise LabelsearchError(f"{path} is a picture or database of yours; write elsewhere")
        if (found := _archive_kind(path)) not in (None, kind):
            raise LabelsearchError(f"{path} is {found}, and would be lost; write elsewhere")
        # Folded, because the default file systems of macOS and Windows ignore letter case.
        name = os.path.realpath(path).casefold()
        if name in seen:
            raise LabelsearchError(f"{path} would be written twice; rename one of its sources")
        seen.add(name)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Leave either the old file or the whole new one, whenever the process stops."""
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise LabelsearchError(f"cannot write {path}: {error.strerror}") from error


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
