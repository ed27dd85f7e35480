"""Contact sheets: single HTML files that need nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from labelsearch.arrays import Array
from labelsearch.classes import Classes
from labelsearch.errors import ImageError
from labelsearch.images import ImageSource
from labelsearch.paths import printable
from labelsearch.reports.formats import main_classes
from labelsearch.reports.pictures import THUMBNAIL_SIDE, colored_labels, data_uri, encoded, fitted
from labelsearch.search.clusters import Cluster
from labelsearch.search.results import Results

_LEGEND_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Card:
    title: str
    image: ImageSource | None = None
    labels: Array | None = None
    notes: Sequence[str] = ()
    tooltip: str = ""
    is_lead: bool = False


@dataclass(frozen=True)
class Section:
    heading: str
    cards: Sequence[Card]


def search_section(results: Results) -> Section:
    name = results.query.name if results.query else "query"
    query = Card(f"Query: {name}", results.query, results.query_labels, is_lead=True)
    hits = [
        Card(
            f"{hit.rank}. {hit.path.name}",
            hit.path,
            results.hit_labels.get(hit.id),
            [
                f"score {hit.score:.3f}",
                ", ".join(f"{name} {distance:.2f}" for name, distance in hit.distances.items()),
            ],
            str(hit.path),
        )
        for hit in results
    ]
    return Section(str(results.query or ""), [query, *hits])


def cluster_section(number: int, cluster: Cluster) -> Section:
    layout = encoded(Image.fromarray(cluster.mean_layout).resize((288, 128)))[0]
    lead = Card("Mean layout", layout, notes=[main_classes(cluster.shares)], is_lead=True)
    typical = zip(cluster.paths, cluster.typical_labels, strict=False)
    cards = [Card(path.name, path, labels, tooltip=str(path)) for path, labels in typical]
    return Section(f"Cluster {number}: {len(cluster.paths):,} of the images", [lead, *cards])


def contact_sheet(title: str, sections: Sequence[Section], classes: Classes | None) -> bytes:
    @lru_cache(maxsize=1024)
    def thumbnail(image: ImageSource) -> tuple[str, str]:
        """The picture, or why there is none."""
        try:
            return data_uri(fitted(image, THUMBNAIL_SIDE)), ""
        except ImageError as error:
            return "", error.cause

    def label_picture(labels: Array) -> str:
        return data_uri(colored_labels(labels, classes)) if classes else ""

    def legend(section: Section) -> list[tuple[str, tuple[int, ...]]]:
        if classes is None:
            return []
        maps = (card.labels for card in section.cards if card.labels is not None)
        seen = {
            n: 0 for m in maps for n, share in classes.shares(m).items() if share > _LEGEND_SHARE
        }
        return [(name, classes.colors[classes.names.index(name)]) for name in seen]

    templates = Environment(
        loader=PackageLoader("labelsearch.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("sheet.html").render(
        title=title,
        sections=sections,
        thumbnail=thumbnail,
        label_picture=label_picture,
        legend=legend,
    )
    return page.encode()
