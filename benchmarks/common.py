"""What the benchmarks share: where the data is, and how a figure is printed."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path

    def listed(self, dataset: str, name: str) -> list[Path]:
        stems = (self.data / dataset / f"{name}.txt").read_text().split()
        return [self.data / dataset / "images" / f"{stem}.jpg" for stem in stems]

    def linked(self, name: str, paths: Iterable[Path]) -> Path:
        """A folder of links to just these files."""
        folder = self.work / name
        if not folder.exists():
            folder.mkdir()
            for path in paths:
                os.symlink(path, folder / path.name)
        return folder


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "labelsearch", *map(str, arguments)]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    """Resident, summed over the process and its children."""


def measured(arguments: Sequence[str]) -> Cost:
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    finished = threading.Event()

    def watch() -> None:
        nonlocal peak
        # Ever more rarely, since looking takes a few percent of a core from what is measured.
        while not finished.wait(max(0.02, (time.perf_counter() - start) / 50)):
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))

    threading.Thread(target=watch, daemon=True).start()
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    finished.set()
    if status:
        sys.exit(errors.decode())
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)


def report(what: str, figure: str) -> None:
    print(f"{what:<72} {figure}", flush=True)


def main(description: str | None, parts: Mapping[str, Callable[[Bench], None]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds the public data sets")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--work", type=Path, help="keep catalogs and models here, and reuse them")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part {unknown.pop()}; choose from {', '.join(parts)}")
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        for name in arguments.parts or parts:
            parts[name](Bench(arguments.data.resolve(), work))
