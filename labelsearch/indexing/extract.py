"""Describing changed files, each content once."""

import hashlib
import os
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from itertools import islice

from labelsearch.classes import Classes
from labelsearch.db import contents
from labelsearch.db.database import Database
from labelsearch.errors import ImageError, LabelsearchError
from labelsearch.extractor import Extractor
from labelsearch.features.frame import Frame
from labelsearch.indexing.masks import MaskRef, list_digest
from labelsearch.indexing.plan import Plan
from labelsearch.raw import check_raw_support
from labelsearch.stamps import current_stamp, file_digest
from labelsearch.workers import Pool, worker_count

# Hashing runs this far ahead of the workers, so that they find each file still in the page cache.
_HASH_BATCH = 32


@dataclass(frozen=True)
class Job:
    path: bytes
    stamp: bytes
    mask: MaskRef | None = None
    digest: bytes = b""
    wanted: tuple[str, ...] = ()
    """The descriptors to compute: none if the catalog, or an earlier job, has them."""
    vectors: Mapping[str, bytes] = field(default_factory=dict)
    error: ImageError | None = None

    def failed(self, cause: str) -> "Job":
        """For a cause outside the file's bytes, so that the next run tries again."""
        return replace(self, error=ImageError(os.fsdecode(self.path), cause, in_bytes=False))


def extract(
    database: Database,
    plan: Plan,
    descriptor_ids: Mapping[str, int],
    extractor: Extractor,
    classes: Classes,
    under_way: set[bytes],
    workers: int | None,
    scheduler: str | None,
) -> Generator[Job, None, None]:
    """Finished jobs in order. The caller takes a digest out of ``under_way`` once it is stored."""
    work, count = partial(_run, extractor, classes), len(plan.changed)
    if not count:
        return
    pool = _cluster(work, scheduler) if scheduler else Pool(work, min(worker_count(workers), count))
    with closing(pool):
        yield from pool.map(
            _jobs(database, plan, descriptor_ids, under_way),
            count,
            if_killed=lambda job: job.failed("its decoder crashed, or ran out of memory"),
            is_light=lambda job: not job.wanted,
        )


def _cluster(work: Callable[[Job], Job], address: str) -> Pool[Job, Job]:
    if not find_spec("distributed"):
        raise LabelsearchError('--scheduler needs the cluster extra: pip install ".[cluster]"')
    from labelsearch.cluster import ClusterPool

    return ClusterPool(work, address)


def _jobs(
    database: Database,
    plan: Plan,
    descriptor_ids: Mapping[str, int],
    under_way: set[bytes],
) -> Iterator[Job]:
    remaining = (Job(path, stamp, plan.masks.get(path)) for path, stamp in plan.changed.items())
    while batch := list(map(_hashed, islice(remaining, _HASH_BATCH))):
        with database.reading() as connection:
            stored = contents.described(connection, [job.digest for job in batch])
        for place, job in enumerate(batch):
            wanted = tuple(n for n, i in descriptor_ids.items() if i not in stored[job.digest])
            if wanted and not job.error and job.digest not in under_way:
                under_way.add(job.digest)
                batch[place] = replace(job, wanted=wanted)
        yield from batch


def _hashed(job: Job) -> Job:
    name = os.fsdecode(job.path)
    try:
        check_raw_support(name)
        digest = file_digest(name)
        if job.mask:
            labels = file_digest(job.mask.path) if job.mask.path else job.path
            digest += hashlib.sha256(labels + list_digest(job.mask.class_list)).digest()
    except ImageError as error:
        return replace(job, error=error)
    return replace(job, digest=digest)


def _run(extractor: Extractor, classes: Classes, job: Job) -> Job:
    if job.error:
        return job
    name = os.fsdecode(job.path)
    try:
        if job.wanted:
            frame = Frame(name)
            scene = job.mask.scene(name, classes) if job.mask else None
            job = replace(job, vectors=extractor.describe(frame, job.wanted, scene))
    except ImageError as error:
        job = replace(job, error=error)
    if (stamp := current_stamp(job.path)) is None:
        return job.failed("it is gone, or out of the worker's reach")
    if not job.stamp.startswith(stamp):
        return job.failed("it changed while it was being read")
    return job
