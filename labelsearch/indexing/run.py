"""One indexing run, from start to end."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from labelsearch.classes import Classes
from labelsearch.db import files, settings
from labelsearch.db.database import Database
from labelsearch.db.settings import StoredDescriptor
from labelsearch.errors import CatalogError, ImageError, UsageError
from labelsearch.extractor import STORED, Extractor
from labelsearch.features.backbone import prepare_backbone
from labelsearch.indexing.configure import configure, settle
from labelsearch.indexing.extract import extract
from labelsearch.indexing.masks import classes_of
from labelsearch.indexing.plan import is_within, make_plan
from labelsearch.indexing.store import IndexReport, Writer
from labelsearch.parsing.data.mask_folder import MaskFolder
from labelsearch.parsing.parser import Parser
from labelsearch.progress import Progress


@dataclass(frozen=True)
class IndexOptions:
    """As ``Catalog.index`` describes them."""

    parser: Parser | None
    masks: Path | None
    groups: Path | None
    neural: bool
    reparse: bool
    exclude: Sequence[str] | None
    workers: int | None
    scheduler: str | None


def run_index(
    database: Database, folders: Sequence[Path], options: IndexOptions, progress: Progress
) -> IndexReport:
    _check_folders(database, folders)
    masks = _mask_folder(folders, options)
    if options.neural:
        prepare_backbone()
    with database.changing(create=bool(folders)):
        with database.writing() as connection:
            labeller = _mask_classes(connection, masks, options) if masks else options.parser
            configure(connection, labeller, options.reparse, options.neural)
            active = settings.active_descriptors(connection)
            classes = Classes.from_json(settings.get(connection, "classes"))
            extractor = Extractor(settings.get(connection, "models"), database.model)
            known = _remember_folders(connection, folders, options, extractor.has_parser)

        plan = make_plan(database, list(map(os.fsencode, folders)) or list(known), known)
        if plan.changed:
            _expect_new_images(database, active)
        report = IndexReport(
            unchanged=plan.unchanged,
            removed=len(plan.removed),
            skipped=[ImageError(os.fsdecode(path), why, False) for path, why in plan.unreadable],
            still_unreadable=plan.still_unreadable,
            offline=[Path(os.fsdecode(path)) for path in plan.offline],
        )
        ids = {name: active[name].id for name in STORED if name in active}
        writer = Writer(database, ids, report)
        jobs = extract(
            database,
            plan,
            ids,
            extractor,
            classes,
            writer.under_way,
            options.workers,
            options.scheduler,
        )
        with closing(jobs):
            try:
                for job in progress(jobs, desc="Indexing", total=len(plan.changed)):
                    writer.add(job)
            finally:
                writer.flush()
        # Last, so that a moved file is never missing from the results while the run goes on.
        with database.writing() as connection:
            files.remove(connection, plan.removed)
            report.incomplete = settle(connection)
    return report


def _expect_new_images(database: Database, active: Mapping[str, StoredDescriptor]) -> None:
    if "neural" in active:
        prepare_backbone()
    with database.writing() as connection:
        for descriptor in active.values():
            if descriptor.is_imported:
                settings.set_complete(connection, descriptor.id, False)


def _mask_folder(folders: Sequence[Path], options: IndexOptions) -> MaskFolder | None:
    if options.masks is None:
        if options.groups:
            raise UsageError("--groups is for --masks; a parser has its own")
        return None
    if options.parser or not folders:
        raise UsageError("--masks goes with the folders that they label, and without --parser")
    masks = MaskFolder(options.masks)
    if masks.folder in folders:
        raise UsageError("the masks must be in another folder than the images")
    return masks


def _mask_classes(connection: Connection, masks: MaskFolder, options: IndexOptions) -> Classes:
    """The catalog's own grouping stands, unless the classes differ or another is asked for."""
    if settings.get(connection, "labeller") == "masks" and not options.groups:
        own = Classes.from_json(settings.get(connection, "classes"))
        if own.names == masks.class_list.classes().names:
            return own
    return classes_of(masks, options.groups)


def _remember_folders(
    connection: Connection, folders: Sequence[Path], options: IndexOptions, has_parser: bool
) -> dict[bytes, dict[str, Any]]:
    """Every folder's own options. A new one starts with those of the folder around it."""
    known = files.folder_options(connection)
    for root in list(map(os.fsencode, folders)) or list(known):
        around = [known[outer] for outer in sorted(known) if is_within(root, outer)]
        known[root] = dict(around[-1] if around else {})
        if options.exclude is not None:
            known[root]["exclude"] = [glob for glob in options.exclude if glob]
        if options.masks:
            known[root]["masks"] = str(options.masks)
    for root, own in known.items():
        if has_parser:
            own.pop("masks", None)
        elif "masks" not in own and (
            os.fsdecode(root) in map(str, folders) or files.count(connection, root)
        ):
            raise CatalogError(
                f"this catalog's labels come from masks, and {os.fsdecode(root)} has none; give "
                "them with --masks, or use another catalog"
            )
        files.put_folder(connection, root, own)
    return {root: own for root, own in known.items() if has_parser or "masks" in own}


def _check_folders(database: Database, folders: Sequence[Path]) -> None:
    """A missing folder is a slip of the hand, unless the catalog knows it as an unplugged drive."""
    for folder in folders:
        if os.path.isdir(folder):
            continue
        if os.path.exists(folder):
            raise CatalogError(f"{folder} is a file; name the folder that holds it")
        if database.path.exists():
            with database.reading() as connection:
                if os.fsencode(folder) in files.folder_options(connection):
                    continue
        raise CatalogError(f"{folder}: no such folder; check the path")
