"""One indexing run, from start to end."""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from labelsearch.db import files, settings
from labelsearch.db.database import Database
from labelsearch.errors import CatalogError, ImageError
from labelsearch.extractor import STORED, Extractor
from labelsearch.indexing.configure import configure, settle
from labelsearch.indexing.extract import extract
from labelsearch.indexing.plan import is_within, make_plan
from labelsearch.indexing.store import IndexReport, Writer
from labelsearch.parsing.parser import Parser
from labelsearch.progress import Progress


def run_index(
    database: Database,
    folders: Sequence[Path],
    *,
    parser: Parser | None,
    reparse: bool,
    exclude: Sequence[str] | None,
    workers: int | None,
    progress: Progress,
) -> IndexReport:
    _check_folders(database, folders)
    with database.changing(create=bool(folders)):
        with database.writing() as connection:
            configure(connection, parser, reparse)
            options = files.folder_options(connection)
            roots = [os.fsencode(folder) for folder in folders] or list(options)
            for root in roots:
                around = [options[outer] for outer in sorted(options) if is_within(root, outer)]
                options[root] = dict(around[-1] if around else {})
                if exclude is not None:
                    options[root]["exclude"] = [glob for glob in exclude if glob]
                files.put_folder(connection, root, options[root])
            active = settings.active_descriptors(connection)
            extractor = Extractor(settings.get(connection, "models"), database.model)

        plan = make_plan(database, roots, options)
        report = IndexReport(
            unchanged=plan.unchanged,
            removed=len(plan.removed),
            skipped=[ImageError(os.fsdecode(path), why, False) for path, why in plan.unreadable],
            still_unreadable=plan.still_unreadable,
            offline=[Path(os.fsdecode(path)) for path in plan.offline],
        )
        ids = {name: active[name].id for name in STORED if name in active}
        writer = Writer(database, ids, report)
        jobs = extract(database, plan.changed, ids, extractor, writer.under_way, workers)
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
