from pathlib import Path

import click

from labelsearch.cli.console import counted, show, warn
from labelsearch.cli.options import PATH, catalog_option
from labelsearch.paths import printable


@click.command()
@catalog_option
@click.option(
    "--under", type=PATH, metavar="DIR", help="Forget this folder, whether or not it exists."
)
@click.option("--dry-run", "-n", is_flag=True, help="Show what would be done, and change nothing.")
def prune(catalog_path: Path | None, under: Path | None, dry_run: bool) -> None:
    """Discard the descriptors of deleted images and replaced parsers. No image is touched."""
    from labelsearch.catalog import Catalog

    with Catalog(catalog_path) as catalog:
        report = catalog.prune(under, dry_run=dry_run)
    for folder in report.offline:
        warn(f"{folder} is offline, and is kept; to forget it, use --under")
    show(map(printable, report.files if dry_run else ()))
    files, images = counted(len(report.files), "file"), counted(report.images, "image")
    if report.replaced_vectors:
        images += f", and {counted(report.replaced_vectors, 'replaced vector')}"
    forget, discard = ("Would forget", "discard") if dry_run else ("Forgot", "discarded")
    show([f"{forget} {files} and {discard} the descriptors of {images}."])
