"""What the benchmarks share: where the data is, and how a figure is printed."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path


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


def report(what: str, figure: str) -> None:
    print(f"{what:<72} {figure}", flush=True)


def main(description: str | None, parts: Mapping[str, Callable[[Bench], None]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds the public data sets")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--work", type=Path, help="keep catalogs and models here, and reuse them")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        for name in arguments.parts or parts:
            parts[name](Bench(arguments.data.resolve(), work))
