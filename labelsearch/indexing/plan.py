"""Comparing the folders on disk with what the catalog knows of them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from labelsearch.db import contents, files, settings
from labelsearch.db.database import Database
from labelsearch.db.files import as_prefix
from labelsearch.errors import CatalogError
from labelsearch.indexing.masks import MaskRef, with_masks
from labelsearch.indexing.walk import Walk
from labelsearch.parsing.data.mask_folder import MaskFolder

Options = Mapping[bytes, Mapping[str, Any]]

_PAGE = 4096


@dataclass
class Plan:
    lacking: set[int] = field(default_factory=set)
    """Contents without some descriptor that the catalog now keeps, in whatever folder."""
    changed: dict[bytes, bytes] = field(default_factory=dict)
    """Path -> stamp, of files to look into."""
    masks: dict[bytes, MaskRef] = field(default_factory=dict)
    removed: list[bytes] = field(default_factory=list)
    unchanged: int = 0
    still_unreadable: int = 0
    offline: list[bytes] = field(default_factory=list)
    unreadable: list[tuple[bytes, str]] = field(default_factory=list)


def is_within(path: bytes, folder: bytes) -> bool:
    return as_prefix(path).startswith(as_prefix(folder))


def make_plan(database: Database, roots: Sequence[bytes], options: Options) -> Plan:
    """``options`` has every folder of the catalog. One inside another keeps its own."""
    with database.reading() as connection:
        unfinished = [
            d
            for d in settings.active_descriptors(connection).values()
            if not d.complete and not d.is_imported
        ]
        plan = Plan(lacking={i for d in unfinished for i in contents.lacking(connection, d.id)})
    for root in sorted(options):
        if plan.lacking or any(is_within(root, asked) for asked in roots):
            _plan_folder(database, root, options, plan)
    return plan


def _walk(root: bytes, options: Options, masks: MaskFolder | None = None) -> Walk:
    inner = [other for other in options if other != root and is_within(other, root)]
    inner += [os.fsencode(masks.folder)] if masks else []
    return Walk(root, options[root].get("exclude", ()), inner)


def _plan_folder(database: Database, root: bytes, options: Options, plan: Plan) -> None:
    if (folder := options[root].get("masks")) is None:
        walk = _walk(root, options)
        return _compare(database, walk, walk, plan)
    if not os.path.isdir(folder) or not os.listdir(folder):
        return plan.offline.append(os.fsencode(folder))
    masks = MaskFolder(Path(folder))
    with database.reading() as connection:
        names = settings.get(connection, "classes")["names"]
    if list(masks.class_list.classes().names) != names:
        raise CatalogError(
            f"{masks.class_list.source} lists other classes than the catalog has; "
            "to change to them, index with --masks and --reparse"
        )
    sharing = [other for other in options if options[other].get("masks") == folder]
    others = (path for own in sharing if own != root for path, _ in _walk(own, options, masks))
    walk, base = _walk(root, options, masks), os.path.commonpath(sharing)
    return _compare(database, walk, with_masks(walk, others, base, masks, plan.masks), plan)


def _compare(
    database: Database, walk: Walk, stamped: Iterable[tuple[bytes, bytes]], plan: Plan
) -> None:
    """Both sides come in path order, so one pass serves, with neither held in memory."""
    rows = _known_files(database, walk.root)
    row = next(rows, None)
    missing, seen = [], 0
    for path, stamp in stamped:
        seen += 1
        while row is not None and row[0] < path:
            missing.append(row[0])
            row = next(rows, None)
        if row is None or row[0] != path:
            plan.changed[path] = stamp
            continue
        if row[1] != stamp or row[2] in plan.lacking:
            plan.changed[path] = stamp
        elif row[2] is None:
            plan.still_unreadable += 1
        else:
            plan.unchanged += 1
        row = next(rows, None)
    missing += [] if row is None else [row[0], *(rest[0] for rest in rows)]

    elsewhere = tuple(as_prefix(folder) for folder in walk.left_to_others)
    missing = [path for path in missing if not path.startswith(elsewhere)]
    if missing and not seen and is_offline(walk.root):
        plan.offline.append(walk.root)
        return
    unseen = tuple(as_prefix(path) for path, _ in walk.unreadable)
    plan.removed += [path for path in missing if not as_prefix(path).startswith(unseen)]
    plan.unreadable += walk.unreadable


def _known_files(database: Database, root: bytes) -> Iterator[Any]:
    after = b""
    while True:
        with database.reading() as connection:
            page = files.page(connection, root, after, _PAGE)
        yield from page
        if len(page) < _PAGE:
            return
        after = page[-1].path


def is_offline(folder: bytes) -> bool:
    """Missing, unreadable, or without an image, as the mount point of an unplugged drive is."""
    return not os.path.isdir(folder) or next(iter(Walk(folder)), None) is None
