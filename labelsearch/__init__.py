"""Find pictures that look alike, and pictures that are composed alike."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labelsearch.catalog import Catalog as Catalog
    from labelsearch.classes import Classes as Classes
    from labelsearch.comparison import evaluate_search as evaluate_search
    from labelsearch.descriptors.color import color_histogram as color_histogram
    from labelsearch.descriptors.gist import gist as gist
    from labelsearch.descriptors.label import label_descriptor as label_descriptor
    from labelsearch.descriptors.neural import neural_embedding as neural_embedding
    from labelsearch.descriptors.semantic import semantic_pyramid as semantic_pyramid
    from labelsearch.descriptors.sift import sift_pyramid as sift_pyramid
    from labelsearch.errors import LabelsearchError as LabelsearchError
    from labelsearch.evaluation.parsing import evaluate_parser as evaluate_parser
    from labelsearch.features.backbone import prepare_backbone as prepare_backbone
    from labelsearch.images import load_image as load_image
    from labelsearch.parsing.base import Parser as Parser
    from labelsearch.parsing.crf.training import train_crf as train_crf
    from labelsearch.parsing.data.dataset import Dataset as Dataset
    from labelsearch.parsing.data.loading import load_dataset as load_dataset
    from labelsearch.parsing.knn.training import add_examples as add_examples
    from labelsearch.parsing.knn.training import train_knn as train_knn
    from labelsearch.parsing.parser import load_parser as load_parser
    from labelsearch.reranker import Reranked as Reranked
    from labelsearch.reranker import Reranker as Reranker
    from labelsearch.scene import Scene as Scene
    from labelsearch.search.results import Hit as Hit
    from labelsearch.search.results import Results as Results

# Imported on first use, so that `labelsearch --help` loads no numerical library.
_MODULE_OF = {
    "Catalog": "catalog",
    "Classes": "classes",
    "Dataset": "parsing.data.dataset",
    "Hit": "search.results",
    "LabelsearchError": "errors",
    "Parser": "parsing.base",
    "Reranked": "reranker",
    "Reranker": "reranker",
    "Results": "search.results",
    "Scene": "scene",
    "add_examples": "parsing.knn.training",
    "color_histogram": "descriptors.color",
    "evaluate_parser": "evaluation.parsing",
    "evaluate_search": "comparison",
    "gist": "descriptors.gist",
    "label_descriptor": "descriptors.label",
    "load_dataset": "parsing.data.loading",
    "load_image": "images",
    "load_parser": "parsing.parser",
    "neural_embedding": "descriptors.neural",
    "prepare_backbone": "features.backbone",
    "semantic_pyramid": "descriptors.semantic",
    "sift_pyramid": "descriptors.sift",
    "train_crf": "parsing.crf.training",
    "train_knn": "parsing.knn.training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'labelsearch' has no attribute {name!r}")
    return getattr(import_module(f"labelsearch.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return list(_MODULE_OF)
