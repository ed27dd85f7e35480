"""Retrieval quality with the default settings. Each image queries the rest."""

import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from common import Bench, main, report
from PIL import Image

import labelsearch as ls
from labelsearch.evaluation.retrieval import Run, layout_grid, layout_score, relevance_scores

RERANKED = {"default": {}, "--rerank semantic": {"rerank": "semantic"}}


def catalog_of(bench: Bench, name: str, folder: Path) -> ls.Catalog:
    catalog = ls.Catalog(bench.work / f"{name}.db")
    catalog.index(folder)
    return catalog


def run_of(catalog: ls.Catalog, queries: Sequence[Path], k: int = 10, **options: Any) -> Run:
    rankings = catalog.search_many(queries, k, **options)
    return {
        q.stem: [hit.path.stem for hit in hits] for q, hits in zip(queries, rankings, strict=True)
    }


def precision(run: Run, documents: Iterable[Path], kind: Callable[[str], object], k: int) -> float:
    kinds = {path.stem: kind(path.stem) for path in documents}
    qrels = {q: {d: 1 for d, own in kinds.items() if own == kind(q) and d != q} for q in run}
    return relevance_scores(run, qrels, k)[f"P@{k}"]


def true_grids(dataset: Path) -> dict[str, np.ndarray]:
    return {e.name: layout_grid(e.mask()) for e in ls.load_dataset(dataset).examples}


def corel(bench: Bench) -> None:
    images = sorted((bench.data / "corel1k").glob("*.jpg"))
    catalog = catalog_of(bench, "corel", bench.data / "corel1k")
    fusions = {f"--fusion {name}": {"fusion": name} for name in ("rank-sum", "rrf")}
    for title, options in (RERANKED | fusions).items():
        score = precision(run_of(catalog, images, **options), images, lambda s: int(s) // 100, 10)
        report(f"Corel-1k P@10, {title}", f"{score:.3f}")


def siftflow(bench: Bench) -> None:
    train = bench.listed("siftflow", "train")
    catalog = catalog_of(bench, "siftflow", bench.linked("siftflow-train", train))
    for title, options in RERANKED.items():
        run = run_of(catalog, bench.listed("siftflow", "test"), **options)
        score = precision(run, train, lambda stem: stem.split("_")[0], 10)
        report(f"SIFT Flow test against train, category P@10, {title}", f"{score:.3f}")


def stanford(bench: Bench) -> None:
    images = sorted((bench.data / "stanford" / "images").glob("*.jpg"))
    catalog = catalog_of(bench, "stanford", bench.data / "stanford" / "images")
    grids = true_grids(bench.data / "stanford")
    for title, options in RERANKED.items():
        score = layout_score(run_of(catalog, images, **options), grids)
        report(f"Stanford layout@10, {title}", f"{score:.3f}")


def ukbench(bench: Bench) -> None:
    images = sorted((bench.data / "ukbench56").glob("*.jpg"))
    catalog = catalog_of(bench, "ukbench", bench.data / "ukbench56")
    for title, options in RERANKED.items():
        others = precision(
            run_of(catalog, images, 3, **options), images, lambda s: int(s[7:]) // 4, 3
        )
        report(f"UKBench-56 score (of 4, counting the query), {title}", f"{1 + 3 * others:.3f}")


def saved(image: Image.Image, quality: int = 90) -> bytes:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=quality)
    return content.getvalue()


COPIES: dict[str, Callable[[Image.Image], bytes]] = {
    "half size": lambda image: saved(image.resize((image.width // 2, image.height // 2))),
    "JPEG quality 30": lambda image: saved(image, 30),
    "10% cropped": lambda image: saved(
        image.crop(tuple(np.tile(image.size, 2) * [0.05, 0.05, 0.95, 0.95]))
    ),
}


def copies(bench: Bench) -> None:
    images = sorted((bench.data / "corel1k").glob("*.jpg"))
    catalog = catalog_of(bench, "corel", bench.data / "corel1k")
    for title, alter in COPIES.items():
        rankings = catalog.search_many([alter(Image.open(p)) for p in images], 1, rerank="semantic")
        found = [hits[0].path == path for hits, path in zip(rankings, images, strict=True)]
        report(f"Corel originals ranked first, --rerank semantic, {title}", f"{np.mean(found):.1%}")


if __name__ == "__main__":
    main(__doc__, {part.__name__: part for part in (corel, siftflow, stanford, ukbench, copies)})
