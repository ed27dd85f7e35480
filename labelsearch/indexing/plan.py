"""Comparing the folders on disk with what the catalog knows of them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from labelsearch.db import contents, files, settings
from labelsearch.db.database import Database
from labelsearch.db.files import as_prefix
from labelsearch.indexing.walk import Walk
from labelsearch.stamps import current_stamp

_PAGE = 4096


@dataclass
class Plan:
    changed: dict[bytes, bytes] = field(default_factory=dict)
    """Path -> stamp, of files to look into."""
    removed: list[bytes] = field(default_factory=list)
    unchanged: int = 0
    still_unreadable: int = 0
    offline: list[bytes] = field(default_factory=list)
    unreadable: list[tuple[bytes, str]] = field(default_factory=list)


def is_within(path: bytes, folder: bytes) -> bool:
    return as_prefix(path).startswith(as_prefix(folder))


def make_plan(
    database: Database, roots: Sequence[bytes], options: Mapping[bytes, Mapping[str, Any]]
) -> Plan:
    """``options`` has every folder of the catalog. One inside another keeps its own."""
    plan = Plan()
    for root in sorted(options):
        if any(is_within(root, asked) for asked in roots):
            inner = [other for other in options if other != root and is_within(other, root)]
            _compare(database, Walk(root, options[root].get("exclude", ()), inner), plan)
    _add_incomplete(database, plan)
    return plan


def _compare(database: Database, walk: Walk, plan: Plan) -> None:
    """Both sides come in path order, so one pass serves, with neither held in memory."""
    rows = _known_files(database, walk.root)
    row = next(rows, None)
    missing, seen = [], 0
    for path, stamp in walk:
        seen += 1
        while row is not None and row[0] < path:
            missing.append(row[0])
            row = next(rows, None)
        if row is None or row[0] != path:
            plan.changed[path] = stamp
            continue
        if row[1] != stamp:
            plan.changed[path] = stamp
        elif row[2] is None:
            plan.still_unreadable += 1
        else:
            plan.unchanged += 1
        row = next(rows, None)
    missing += [] if row is None else [row[0], *(rest[0] for rest in rows)]

    elsewhere = tuple(as_prefix(folder) for folder in walk.left_to_others)
    missing = [path for path in missing if not path.startswith(elsewhere)]
    if missing and not seen and not walk.excluded:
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


def _add_incomplete(database: Database, plan: Plan) -> None:
    """Unchanged files, in any folder, that lack a descriptor which the catalog now keeps."""
    with database.reading() as connection:
        wanted = settings.active_descriptors(connection).values()
        ids = {i for d in wanted if not d.complete for i in contents.lacking(connection, d.id)}
        for copies in files.of_contents(connection, ids).values():
            for file in copies:
                if file.path not in plan.changed and (stamp := current_stamp(file.path)):
                    plan.changed[file.path] = stamp
                    plan.unchanged = max(0, plan.unchanged - 1)


def is_offline(folder: bytes) -> bool:
    """Missing, unreadable, or without an image, as the mount point of an unplugged drive is."""
    return not os.path.isdir(folder) or next(iter(Walk(folder)), None) is None
