from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from labelsearch.cli.console import show, warn
from labelsearch.cli.options import (
    PATH,
    catalog_option,
    format_option,
    html_option,
    ranking_options,
    trec_ids_option,
)
from labelsearch.errors import LabelsearchError, UsageError


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1, type=PATH)
@catalog_option
@click.option(
    "-k",
    type=click.IntRange(min=1),
    default=10,
    metavar="N",
    help="Hits for each query. [default: 10]",
)
@ranking_options
@html_option
@format_option("table", "paths", "jsonl", "csv", "trec")
@trec_ids_option
def query(
    images: tuple[Path, ...],
    catalog_path: Path | None,
    html: Path | None,
    form: str,
    trec_ids: str,
    **options: Any,
) -> None:
    """List the catalog's images that are most like each IMAGE."""
    if not images:
        raise UsageError("name an IMAGE to search by")
    from labelsearch.catalog import Catalog
    from labelsearch.outputs import check_outputs, write_atomically
    from labelsearch.reports.formats import Record, formatted, search_records
    from labelsearch.search.results import Results

    answered = 0
    for_sheet: list[Results] = []

    def rankings(catalog: Catalog) -> Iterator[list[Record]]:
        nonlocal answered
        for results in catalog.search_many(images, label_maps=html is not None, **options):
            if results.error and len(images) == 1:
                raise results.error
            if results.error:
                warn(f"Skipped {results.error}")
                continue
            if not results:
                warn(f"No other image to show for {results.query}")
            answered += 1
            for_sheet.extend([results] if html else [])
            yield search_records(results)

    with Catalog(catalog_path) as catalog:
        check_outputs([html] if html else [], [*images, catalog.path])
        show(formatted(rankings(catalog), form, trec_ids))
    if not answered:
        raise LabelsearchError("none of the query images could be read")
    if html:
        from labelsearch.reports.sheet import contact_sheet, search_section

        sections = [search_section(results) for results in for_sheet]
        write_atomically(html, contact_sheet("labelsearch query", sections, for_sheet[0].classes))
