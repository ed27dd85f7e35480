"""Run one function over many items on every core, in order, surviving a worker's death."""

import mmap
import os
import pickle
import shutil
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from itertools import chain, islice
from pathlib import Path
from typing import Any, Generic, TypeVar

from labelsearch.errors import LabelsearchError, UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # Or glibc returns each image's arrays to the kernel, and faults them in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
_LARGEST_CHUNK = 16
_work: Callable[[Any], Any]


def worker_count(asked: int | None) -> int:
    """By default the cores that affinity masks and container quotas leave to this process."""
    if asked is not None and asked < 1:
        raise UsageError(f"workers must be at least 1, not {asked}")
    from loky import cpu_count

    return asked or int(cpu_count())


def parallel_map(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int | None = None,
    inline_below: int = 32,
) -> Iterator[Result]:
    """Like ``map``. Fewer than ``inline_below`` items are not worth starting processes for."""
    if len(items) < inline_below:
        yield from map(work, items)
    else:
        yield from isolated_map(work, items, len(items), workers, _give_up)


def _give_up(item: object) -> Any:
    raise LabelsearchError("a worker process died, perhaps for lack of memory; use fewer workers")


def isolated_map(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    expected: int,
    workers: int | None,
    if_killed: Callable[[Item], Result],
    is_light: Callable[[Item], bool] = lambda item: False,
) -> Generator[Result, None, None]:
    """Like ``map``, in worker processes, drawing on ``items`` only as workers need them.

    An item that kills its worker even when run alone yields ``if_killed(item)``. Workers start
    at the first item that is not light.
    """
    count = max(1, min(worker_count(workers), expected))
    size = max(1, min(_LARGEST_CHUNK, expected // (8 * count)))
    stream = iter(items)
    chunks = iter(lambda: list(islice(stream, size)), [])
    for first in chunks:
        if not all(map(is_light, first)):
            break
        yield from map(work, first)
    else:
        return
    with tempfile.TemporaryDirectory(prefix="labelsearch-", ignore_cleanup_errors=True) as folder:
        pool: _Pool[Item, Result] = _Pool(work, count, Path(folder))
        try:
            for chunk in chain([first], chunks):
                pool.submit(chunk)
                if len(pool.pending) > 3 * count:
                    yield from pool.collect(if_killed)
            while pool.pending:
                yield from pool.collect(if_killed)
        finally:
            pool.stop()


class _Pool(Generic[Item, Result]):
    def __init__(self, work: Callable[[Item], Result], count: int, folder: Path) -> None:
        self.pending: deque[tuple[list[Item], Future[list[Result]]]] = deque()
        self._count = count
        self._start_arguments = (os.getpid(), folder, *_share(work, folder))
        self._start()

    def _start(self) -> None:
        # loky, unlike multiprocessing, does not run the user's main script again in each worker.
        from loky import ProcessPoolExecutor

        self._executor = ProcessPoolExecutor(
            self._count,
            initializer=_start_worker,
            initargs=self._start_arguments,
            env=_WORKER_ENVIRONMENT,
        )

    def stop(self) -> None:
        self._executor.shutdown(wait=True, kill_workers=bool(self.pending))

    def submit(self, chunk: list[Item]) -> None:
        try:
            future = self._executor.submit(_run_chunk, chunk)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        self.pending.append((chunk, future))

    def collect(self, if_killed: Callable[[Item], Result]) -> Iterator[Result]:
        """The oldest chunk's results; after a death, everything pending, one item at a time."""
        try:
            results = self.pending[0][1].result()
        except BrokenExecutor:
            self._restart()
            for item in [item for chunk, _ in self.pending for item in chunk]:
                try:
                    yield self._executor.submit(_run_chunk, [item]).result()[0]
                except BrokenExecutor:
                    self._restart()
                    yield if_killed(item)
            self.pending.clear()
        else:
            self.pending.popleft()
            yield from results

    def _restart(self) -> None:
        self.stop()
        self._start()
        try:
            self._executor.submit(_run_chunk, []).result()
        except BrokenExecutor as error:  # so that no item is blamed for it
            raise LabelsearchError("worker processes cannot start on this system") from error


def _share(work: object, folder: Path) -> tuple[bytes, list[slice]]:
    """Put ``work``'s arrays in a file, so that all workers map one copy of a large model."""
    buffers: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(work, protocol=5, buffer_callback=buffers.append)
    spans = []
    with (folder / "arrays").open("wb") as file:
        for buffer in buffers:
            start = file.tell()
            spans.append(slice(start, start + file.write(buffer.raw())))
            file.write(bytes(-file.tell() % 64))
        file.write(b"\0")  # an empty file cannot be mapped
    return outline, spans


def _start_worker(parent: int, folder: Path, outline: bytes, spans: list[slice]) -> None:
    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for everyone
    threading.Thread(target=_exit_with, args=(parent, folder), daemon=True).start()
    with (folder / "arrays").open("rb") as file:
        shared = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    _work = pickle.loads(outline, buffers=[shared[span] for span in spans])


def _exit_with(parent: int, folder: Path) -> None:
    """A parent that is killed outright cannot stop its workers or tidy up."""
    # On Windows a launcher may stand between the two, and the parent's id never changes.
    while os.name == "nt" or os.getppid() == parent:
        time.sleep(0.2)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def _run_chunk(chunk: list[Any]) -> list[Any]:
    return [_work(item) for item in chunk]
