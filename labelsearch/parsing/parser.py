"""Loading a parser of either method."""

from labelsearch.classes import Classes
from labelsearch.modelfile import bundled_model, read_model, unpack_model
from labelsearch.parsing.base import Parser, Recipe
from labelsearch.parsing.crf import model as crf
from labelsearch.parsing.familiarity import Familiarity
from labelsearch.parsing.knn import model as knn
from labelsearch.paths import PathLike

__all__ = ["Parser", "load_parser", "parser_from_bytes"]


def load_parser(path: PathLike | None = None) -> Parser:
    """A file that ``labelsearch train`` wrote, or by default the one called "bundled"."""
    if path is None or str(path) == "bundled":
        return parser_from_bytes(bundled_model("parser"))
    return parser_from_bytes(read_model(path), str(path))


def parser_from_bytes(content: bytes, name: str = "the parser") -> Parser:
    parser: Parser = unpack_model(
        content, "parser", (Classes, Recipe, Familiarity, *crf.PARTS, *knn.PARTS), name
    )
    return parser
