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
from labelsearch.reports.pictures import colored_labels, data_uri, png
from labelsearch.reranker import Reranked
from labelsearch.search.clusters import Cluster
from labelsearch.search.results import Results
from labelsearch.thumbnails import thumbnail

_LEGEND_SHARE = 0.01
_RERANKED_SHOWN = 23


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


def rerank_sections(query: Card, ranked: Sequence[Reranked]) -> list[Section]:
    """The head of the list after and before, then whatever could not be read."""

    def card(entry: Reranked, rank: int) -> Card:
        moved = f"was {entry.old_rank}, now {entry.rank}"
        distances = ", ".join(f"{name} {value:.2f}" for name, value in entry.distances.items())
        name = (entry.source or "").rpartition("/")[2][:60]
        notes = [moved, entry.error or distances]
        return Card(
            f"{rank}. {name}", entry.preview, entry.labels, notes, (entry.source or "")[:500]
        )

    before = sorted(ranked, key=lambda entry: entry.old_rank)
    sections = [
        Section("After", [query, *(card(e, e.rank) for e in ranked[:_RERANKED_SHOWN])]),
        Section("Before", [query, *(card(e, e.old_rank) for e in before[:_RERANKED_SHOWN])]),
    ]
    failed = [card(entry, entry.rank) for entry in ranked if entry.error]
    return [*sections, Section("Without an image", failed)] if failed else sections


def cluster_section(number: int, cluster: Cluster) -> Section:
    layout = png(Image.fromarray(cluster.mean_layout).resize((288, 128)))
    lead = Card("Mean layout", layout, notes=[main_classes(cluster.shares)], is_lead=True)
    typical = zip(cluster.paths, cluster.typical_labels, strict=False)
    cards = [Card(path.name, path, labels, tooltip=str(path)) for path, labels in typical]
    return Section(f"Cluster {number}: {len(cluster.paths):,} of the images", [lead, *cards])


def contact_sheet(title: str, sections: Sequence[Section], classes: Classes | None) -> bytes:
    @lru_cache(maxsize=1024)
    def photo(image: ImageSource) -> tuple[str, str]:
        """The picture, or why there is none."""
        try:
            return data_uri(thumbnail(image), "jpeg"), ""
        except ImageError as error:
            return "", error.cause

    def label_picture(labels: Array) -> str:
        return data_uri(png(colored_labels(labels, classes)), "png") if classes else ""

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
        photo=photo,
        label_picture=label_picture,
        legend=legend,
    )
    return page.encode()
