"""How to search."""

from dataclasses import dataclass

from labelsearch.descriptors import APPEARANCE, is_layout
from labelsearch.errors import UsageError, check_choice
from labelsearch.ranking import FUSIONS, check_weight

SHORTLIST = 200  # or k, if that is more


@dataclass(frozen=True)
class SearchOptions:
    k: int
    using: tuple[str, ...]
    fusion: str
    rerank: tuple[str, ...]
    rerank_weight: float | None
    label_maps: bool

    def __post_init__(self) -> None:
        if self.k < 1:
            raise UsageError(f"k must be at least 1, not {self.k}")
        if not self.using:
            raise UsageError("name at least one descriptor to search by")
        if self.rerank_weight is not None and not self.rerank:
            raise UsageError("a re-ranking weight needs descriptors to re-rank by; add --rerank")
        check_choice("fusion", self.fusion, FUSIONS)
        check_weight(self.rerank_weight)

    @property
    def is_guarded(self) -> bool:
        """Whether each hit's weight is to be set by how much it looks like the query."""
        return self.rerank_weight is None and any(map(is_layout, self.rerank))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.using, *self.rerank]))

    @property
    def measured(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.names, *(APPEARANCE if self.is_guarded else ())]))

    @property
    def shortlist(self) -> int:
        return max(self.k, SHORTLIST) if self.rerank else self.k
