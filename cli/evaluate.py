import click

from labelsearch.cli.evaluate_parser import parser


@click.group(commands=[parser])
def evaluate() -> None:
    """Measure a parser against the truth."""
