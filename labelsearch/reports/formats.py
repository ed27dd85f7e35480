"""Hits as lines of text. Names are data: none may become a formula, a command or a second line."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from labelsearch.paths import printable, without_controls
from labelsearch.search.results import Results

Record = Mapping[str, Any]
"""One hit: ``query``, ``rank``, ``score``, ``path`` and ``distances``, and whatever else it has."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def search_records(results: Results) -> list[Record]:
    return [
        {
            "query": str(results.query) if results.query else None,
            "rank": hit.rank,
            "score": hit.score,
            "path": str(hit.path),
            "other_paths": [str(path) for path in hit.other_paths],
            "distances": {name: round(value, 6) for name, value in hit.distances.items()},
        }
        for hit in results
    ]


def table(rows: Iterable[Sequence[Any]], headers: Sequence[str], text_columns: int = 1) -> str:
    """The first ``text_columns`` are aligned left, or the last if that is negative."""
    from tabulate import tabulate

    cells = [[printable(cell) for cell in row] for row in rows]
    left = (
        range(len(headers))[:text_columns]
        if text_columns > 0
        else range(len(headers))[text_columns:]
    )
    align = ["left" if column in left else "right" for column in range(len(headers))]
    titles = [printable(header) for header in headers]
    return tabulate(cells, titles, disable_numparse=True, colalign=align if cells else None)


def short_path(path: str) -> str:
    """Relative if it is below the working directory."""
    here = Path.cwd()
    return str(Path(path).relative_to(here)) if Path(path).is_relative_to(here) else path


def main_classes(shares: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {share:.0%}" for name, share in list(shares.items())[:4])


def _table(rankings: Iterable[Sequence[Record]]) -> Iterator[str]:
    for number, records in enumerate(filter(None, rankings)):
        names = list(records[0]["distances"])
        rows = []
        for record in records:
            distances = (f"{record['distances'][name]:.3f}" for name in names)
            rows.append(
                [record["rank"], f"{record['score']:.3f}", *distances, short_path(record["path"])]
            )
            rows += [
                [""] * (2 + len(names)) + [f"= {short_path(p)}"] for p in record["other_paths"]
            ]
        gap = "\n" if number else ""
        yield f"{gap}Query: {printable(short_path(records[0]['query']))}"
        yield table(rows, ["rank", "score", *names, "path"], text_columns=-1)


def _paths(rankings: Iterable[Sequence[Record]]) -> Iterator[str]:
    return (without_controls(record["path"]) for records in rankings for record in records)


def _jsonl(rankings: Iterable[Sequence[Record]]) -> Iterator[str]:
    return (json.dumps(record) for records in rankings for record in records)


def csv_line(cells: Iterable[Any]) -> str:
    """A spreadsheet shows a cell that starts with an apostrophe as the text after it."""
    texts = (without_controls(cell) if isinstance(cell, str) else cell for cell in cells)
    safe = (
        f"'{c}" if isinstance(c, str) and c.lstrip().startswith(_FORMULA_STARTS) else c
        for c in texts
    )
    line = io.StringIO()
    # Text is always quoted, since where ; separates cells an unquoted one would start a new cell.
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="").writerow(safe)
    return line.getvalue()


def _csv(rankings: Iterable[Sequence[Record]]) -> Iterator[str]:
    for number, record in enumerate(record for records in rankings for record in records):
        cells = {key: record[key] for key in ("query", "rank", "score", "path")}
        cells |= {**record["distances"], "other_paths": " | ".join(record["other_paths"])}
        if number == 0:
            yield ",".join(cells)
        yield csv_line(cells.values())


FORMATS: dict[str, Callable[[Iterable[Sequence[Record]]], Iterator[str]]] = {
    "table": _table,
    "paths": _paths,
    "jsonl": _jsonl,
    "csv": _csv,
}
