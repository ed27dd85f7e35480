from pathlib import Path
from typing import Any

import click

from labelsearch.cli.console import counted, progress, show
from labelsearch.cli.options import (
    choice,
    dataset_options,
    file_option,
    inference_options,
    workers_option,
)
from labelsearch.paths import printable


@click.command()
@dataset_options
@click.option(
    "--keep-classes", is_flag=True, help="Let --groups group the classes, not merge them."
)
@click.option("--method", required=True, type=choice("crf"))
@click.option("--features", metavar="NAME", help="crf: context (default) or paper.")
@inference_options
@click.option(
    "--classifier",
    type=choice("mlp", "jointboost"),
    help="crf. [default: mlp; jointboost for paper features]",
)
@click.option("--superpixels", type=choice("watershed", "slic"), help="crf. [default: watershed]")
@click.option(
    "--pairwise", type=choice("potts", "learned"), help="crf. [default: learned for paper features]"
)
@click.option(
    "--hierarchy/--no-hierarchy",
    default=None,
    help="crf: one CRF for each cluster of images. [default: on for paper features]",
)
@file_option("--val", help="crf: the stems to choose λ and the clusters on. [default: an eighth]")
@click.option(
    "--seed", type=click.IntRange(0, 2**31), default=0, metavar="N", help="crf. [default: 0]"
)
@workers_option
@file_option("--out", required=True, help="The model to write.")
def train(
    dataset: Path,
    names: Path | None,
    labels: Path | None,
    classes: Path | None,
    void: tuple[int, ...],
    groups: Path | None,
    keep_classes: bool,
    method: str,
    variant: str | None,
    solver: str | None,
    val: Path | None,
    workers: int | None,
    out: Path,
    **settings: Any,
) -> None:
    """Learn a parser from DATASET: images/, labels/ and classes.txt, or another usual layout."""
    from functools import partial

    from labelsearch.outputs import check_outputs
    from labelsearch.parsing.crf.training import train_crf
    from labelsearch.parsing.data.loading import load_dataset

    load = partial(
        load_dataset,
        dataset,
        labels=labels,
        classes=classes,
        void=void,
        groups=groups,
        keep_classes=keep_classes,
        workers=workers,
        progress=progress,
    )
    data = load(names=names)
    validation = load(names=val) if val else None
    check_outputs([out], [*data.inputs(), *(validation.inputs() if validation else [])])
    parser = train_crf(data, validation=validation, workers=workers, progress=progress, **settings)
    parser.using(variant, solver).save(out)
    facts = f"{counted(len(parser.classes), 'class')}, {out.stat().st_size / 1e6:.1f} MB"
    show([f"Wrote {printable(out)}: {parser.summary()}, {facts}."])
