"""Result lists as plain lines, and as CSV or TSV tables."""

import csv
import io
import os
import re
from collections.abc import Sequence
from pathlib import Path

from labelsearch.errors import LabelsearchError
from labelsearch.external.entries import Entry, ResultList, image_field, is_url, locate
from labelsearch.images import SUFFIXES
from labelsearch.spreadsheets import as_text
from labelsearch.textfiles import filled_lines

_DELIMITERS = "\t;,|"
_HEAD = 20  # rows among which a title, a header and the first entry must be


def names_an_image(cell: str) -> bool:
    text = cell.strip().strip('"')
    return is_url(text) or os.path.splitext(text)[1].lower() in SUFFIXES


def line_list(text: str, root: Path) -> ResultList:
    lines = [line for _, line in filled_lines(text)]
    references = [line[1:-1] if re.fullmatch('".*"', line) else line for line in lines]
    entries = [Entry(reference, [locate(reference, root)]) for reference in references]
    return ResultList(entries, lambda order: [lines[i] for i in order])


def text_list(text: str, name: str, root: Path, column: str | None) -> ResultList:
    """A table if it has a header, or if a delimiter sets an image apart from other cells."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # a cell may be a data: URI
    first_lines = "\n".join(
        line for _, (_, line) in zip(range(_HEAD), filled_lines(text), strict=False)
    )
    heads = {delimiter: _rows(first_lines, delimiter, name) for delimiter in _DELIMITERS}
    headers = {d: found for d, head in heads.items() if (found := _header(head, column))}
    if headers:
        delimiter = max(headers, key=lambda d: len(heads[d][headers[d][0]]))
        return _table(_rows(text, delimiter, name), delimiter, *headers[delimiter], root)
    if column is not None:
        raise LabelsearchError(f"{name} has no column {column!r}")
    for delimiter, head in heads.items():
        if (found := _without_known_header(head, delimiter, name)) is not None:
            return _table(_rows(text, delimiter, name), delimiter, *found, root)
    return line_list(text, root)


def _rows(text: str, delimiter: str, name: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = list(reader)
    except csv.Error as error:
        raise LabelsearchError(f"{name}, line {reader.line_num}: {error}") from None
    return [row for row in rows if next(filled_lines(" ".join(row)), None)]


def _header(head: list[list[str]], column: str | None) -> tuple[int, int] | None:
    """The header's row, and the image's column."""
    for number, row in enumerate(head):
        if any(map(names_an_image, row)):
            return None
        titles = [cell.strip().casefold() for cell in row]
        wanted = image_field(titles) if column is None else column.strip('" ').casefold()
        if wanted in titles:
            return number, titles.index(wanted)
    return None


def _without_known_header(
    head: list[list[str]], delimiter: str, name: str
) -> tuple[int, int] | None:
    """The row above the first entry, and the column whose cells name images."""
    first = next((n for n, row in enumerate(head) if any(map(names_an_image, row))), None)
    if first is None or len(head[first]) < 2 or len({len(row) for row in head[first:]}) > 2:
        return None
    row = head[first]
    place = next(place for place, cell in enumerate(row) if names_an_image(cell))
    # A comma or a semicolon may just as well be part of a name or a URL.
    is_table = delimiter == "\t" or name.lower().endswith((".csv", ".tsv"))
    is_table |= place < len(row) - 1 and os.path.splitext(row[place])[1].lower() in SUFFIXES
    is_table |= place > 0 and is_url(row[place].strip())
    return (first - 1, place) if is_table and not row[0].lower().startswith("data:") else None


def _table(
    rows: list[list[str]], delimiter: str, header: int, column: int, root: Path
) -> ResultList:
    above, body = rows[: header + 1], rows[header + 1 :]
    titles = [title.strip() for title in above[-1]] if above else []

    def entry(row: list[str]) -> Entry:
        fields: dict[str, str] = {}
        for number, cell in enumerate(row, 1):
            title = titles[number - 1] if number <= len(titles) else ""
            fields[title if title and title not in fields else f"column {number}"] = cell
        return Entry(fields, [locate("".join(row[column : column + 1]), root)])

    def rewritten(order: Sequence[int]) -> list[str]:
        lines = io.StringIO()
        writer = csv.writer(lines, delimiter=delimiter, lineterminator="\n")
        writer.writerows(map(as_text, row) for row in [*above, *(body[i] for i in order)])
        return lines.getvalue().removesuffix("\n").split("\n")

    return ResultList([entry(row) for row in body], rewritten)
