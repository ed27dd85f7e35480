import click

from labelsearch.cli.evaluate_parser import parser
from labelsearch.cli.evaluate_search import search


@click.group(commands=[parser, search])
def evaluate() -> None:
    """Measure a parser, or rankings, against the truth."""
