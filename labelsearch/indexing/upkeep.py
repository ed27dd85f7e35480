"""Pruning a catalog, and following a library that has moved."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from labelsearch.db import contents, files, settings
from labelsearch.db.database import Database
from labelsearch.db.files import File, as_prefix
from labelsearch.errors import CatalogError, ImageError
from labelsearch.indexing.configure import settle
from labelsearch.indexing.plan import Plan, is_within, make_plan
from labelsearch.paths import PathLike, real_path
from labelsearch.stamps import DIGEST_BYTES, file_digest


@dataclass(frozen=True)
class PruneReport:
    files: Sequence[Path]
    """Forgotten by the catalog. Nothing on disk is touched."""
    images: int
    """Whose descriptors are discarded."""
    replaced_vectors: int
    """Left by earlier parsers and algorithms."""
    offline: Sequence[Path]
    """Folders that are kept, since their drives may come back."""
    still_within: Path | None
    """An indexed folder that the forgotten files are still in."""


class _DryRun(Exception):
    """Rolls the transaction back, so that a dry run is the real one in all but that."""


def prune(database: Database, under: PathLike | None, dry_run: bool) -> PruneReport:
    with database.changing():
        with database.reading() as connection:
            folders = files.folder_options(connection)
        plan = Plan() if under is not None else make_plan(database, list(folders), folders)
        with suppress(_DryRun), database.writing() as connection:
            if under is None:
                forgotten, discarded = plan.removed, _orphans(connection, plan)
            else:
                forgotten, discarded = _forget(connection, files.known_folder(connection, under))
            report = PruneReport(
                [Path(os.fsdecode(path)) for path in forgotten],
                len(discarded),
                contents.count_replaced(connection) if under is None else 0,
                [Path(os.fsdecode(path)) for path in plan.offline],
                _folder_that_finds(connection, forgotten[0]) if under and forgotten else None,
            )
            if dry_run:
                raise _DryRun
            contents.discard(connection, discarded)
            if under is None:
                contents.discard_replaced(connection)
                settings.keep_models(
                    connection, list(settings.get(connection, "models", {}).values())
                )
            settle(connection)
        if not dry_run:
            database.reclaim_space()
    return report


def _folder_that_finds(connection: Connection, path: bytes) -> Path | None:
    around = (own for own in files.folder_options(connection) if is_within(path, own))
    folder = next(around, None)
    return Path(os.fsdecode(folder)) if folder and os.path.exists(path) else None


def _orphans(connection: Connection, plan: Plan) -> list[int]:
    """Contents that no file has, not even one that was moved since the last indexing."""
    files.remove(connection, plan.removed)
    orphans = contents.without_files(connection)
    waiting = set()
    for path in plan.changed if orphans else ():
        with suppress(ImageError):
            waiting.add(file_digest(os.fsdecode(path)))
    return [content for content, digest in orphans.items() if digest[:DIGEST_BYTES] not in waiting]


def _forget(connection: Connection, folder: bytes) -> tuple[list[bytes], list[int]]:
    inside = files.all_below(connection, folder)
    files.remove(connection, [file.path for file in inside])
    for known in files.folder_options(connection):
        if is_within(known, folder):
            files.remove_folder(connection, known)
    theirs = {file.content_id for file in inside}
    return [file.path for file in inside], [
        i for i in contents.without_files(connection) if i in theirs
    ]


def forget_imported(database: Database, name: str) -> None:
    with database.changing(), database.writing() as connection:
        imported = {
            n: d for n, d in settings.active_descriptors(connection).items() if d.is_imported
        }
        if name not in imported:
            raise CatalogError(f"the catalog has no imported descriptor {name!r}")
        contents.discard_descriptor(connection, imported[name].id)


def move(database: Database, old: PathLike, new: PathLike) -> int:
    target = os.fsencode(real_path(new))
    if not os.path.isdir(target):
        raise CatalogError(f"{new}: no such folder; move the files first, then run this")
    with database.changing(), database.writing() as connection:
        source = files.known_folder(connection, old)

        def moved(path: bytes) -> bytes:
            rest = as_prefix(path)[len(as_prefix(source)) : -1]
            return os.path.join(target, rest) if rest else target

        inside = files.all_below(connection, source)
        _check_found(inside, [moved(file.path) for file in inside], old, new)
        files.remove(connection, [file.path for file in inside])
        files.put(connection, [file._replace(path=moved(file.path)) for file in inside])

        before = files.folder_options(connection)
        after = {
            moved(path) if is_within(path, source) else path: own for path, own in before.items()
        }
        around = [own for path, own in before.items() if is_within(source, path)]
        if around and not any(is_within(target, path) for path in after):
            after[target] = around[-1]  # it has left the indexed folder that it was in
        for path in before:
            files.remove_folder(connection, path)
        for path, options in after.items():
            if "masks" in options and is_within(masks := os.fsencode(options["masks"]), source):
                options = {**options, "masks": os.fsdecode(moved(masks))}
            files.put_folder(connection, path, options)
    return len(inside)


def _check_found(
    inside: Sequence[File], targets: Sequence[bytes], old: PathLike, new: PathLike
) -> None:
    if inside and not any(map(os.path.exists, targets)):
        raise CatalogError(
            f"{new} has none of the files of {old}, such as {os.fsdecode(targets[0])}"
        )
