"""Every feature's time and memory, through the command line and through Python, beside a peer."""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import scale
import speed
from common import Bench, command, main, measured, report
from parsing import seconds_each
from retrieval import catalog_of
from synthetic import synthetic_catalog

import labelsearch as ls

Feature = tuple[str, list[object], Callable[[], object]]


def catalog_features(bench: Bench, catalog: ls.Catalog) -> list[Feature]:
    photo, out = bench.data / "corel1k" / "150.jpg", bench.work / "export.npz"
    mask = next((bench.data / "siftflow" / "labels").iterdir())
    search = partial(catalog.search, photo)
    return [
        ("query", ["query", photo], search),
        ("--explain", ["query", photo, "--explain"], partial(search, explain=True)),
        ("--ignore", ["query", photo, "--ignore", "car"], partial(search, ignore="car")),
        ("--exact", ["query", photo, "--exact"], partial(search, exact=True)),
        ("--layout", ["query", "--layout", mask], partial(catalog.search, layout=mask)),
        ("--where", ["query", "--where", "sky > 30%"], partial(catalog.search, where="sky > 30%")),
        ("info", ["info"], catalog.info),
        ("clusters", ["clusters"], catalog.clusters),
        (
            "export",
            ["export", "--using", "color", "--out", out],
            partial(catalog.export, out, "color"),
        ),
        ("prune", ["prune", "--dry-run"], partial(catalog.prune, dry_run=True)),
    ]


def labelled_features(bench: Bench, count: int) -> list[Feature]:
    data, model = bench.data / "stanford", bench.work / "timed.npz"
    images = bench.listed("stanford", "train-0")[:count]
    (names := bench.work / "timed.txt").write_text("\n".join(path.stem for path in images))
    dataset = partial(ls.load_dataset, data, names=names)
    catalog = catalog_of(bench, f"timed {count}", folder := bench.linked(f"timed {count}", images))
    vectors, paths = np.random.default_rng(0).random((count, 512)), list(folder.iterdir())
    np.savez(embeddings := bench.work / "clip.npz", paths=list(map(str, paths)), clip=vectors)
    listed, own = [data, "--list", names], ["--catalog", catalog.path]
    return [
        (
            "train knn",
            ["train", *listed, "--method", "knn", "--out", model],
            lambda: ls.train_knn(dataset()),
        ),
        (
            "evaluate parser",
            ["evaluate", "parser", *listed, "--parser", model],
            lambda: ls.evaluate_parser(model, dataset()),
        ),
        (
            "evaluate search",
            ["evaluate", "search", "--config", "", "--masks", data, *own],
            partial(ls.evaluate_search, {"default": {}}, catalog, masks=data),
        ),
        (
            "import",
            ["import", embeddings, *own],
            partial(catalog.import_embeddings, "clip", vectors, paths),
        ),
        ("move", ["move", folder, folder, *own], partial(catalog.move, folder, folder)),
    ]


def features(bench: Bench) -> None:
    """Commands are set beside importing the libraries, and calls beside rclip's forward pass."""
    imports = speed.quickest(
        [sys.executable, "-c", "import numpy, cv2, PIL.Image, sqlalchemy, click"]
    )

    def row(title: str, arguments: list[object], call: Callable[[], object]) -> None:
        cost = measured(command(*arguments))
        warm = seconds_each(lambda _: call(), range(3 if cost.seconds < 1 else 1))
        shell = f"{cost.seconds / imports.seconds:5.1f}× ({cost.peak_bytes / 1e6:3.0f} MB)"
        report(f"{title}: command, Python", f"{shell}, {warm / speed.forward_pass():6.2f}×")

    for size in (1000, 100_000):
        catalog = synthetic_catalog(bench, size)
        for title, arguments, call in catalog_features(bench, catalog):
            row(f"{title}, {size:,} images", [*arguments, "--catalog", catalog.path], call)
    parser, images = ls.load_parser(), sorted((bench.data / "corel1k").iterdir())
    for few in (images[:10], images[:200]):
        folder = bench.linked(f"first {len(few)}", few)
        arguments = ["parse", *few, "--out", bench.work / "parses"]
        row(f"parse, {len(few)} images", arguments, lambda own=few: list(map(parser.parse, own)))
        arguments = ["rerank", images[-1], folder, "--catalog", bench.work / "none.db"]
        # A new one each time, since a reranker remembers its images.
        row(
            f"rerank, {len(few)} images",
            arguments,
            lambda own=few: ls.Reranker().rerank(images[-1], own),
        )

    for count in (20, 100):
        for title, arguments, call in labelled_features(bench, count):
            row(f"{title}, {count} images", arguments, call)


if __name__ == "__main__":
    parts = [features, speed.indexing, speed.camera, speed.unchanged, speed.fetching]
    parts += [scale.cold_query, scale.warm_query, scale.adding, scale.writer]
    main(__doc__, {part.__name__: part for part in parts})
