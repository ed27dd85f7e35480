"""Getting the neural network: fetched once, converted once, and then read from a cache."""

import hashlib
import os
from functools import cache
from pathlib import Path
from typing import Any

import cv2

from labelsearch.errors import ModelError
from labelsearch.extras import require_extra
from labelsearch.outputs import write_atomically
from labelsearch.paths import PathLike, cache_folder

REPOSITORY, WEIGHTS_FILE = "facebook/dinov2-small", "model.safetensors"
# Parsers and catalogs are bound to these very weights, so no others are accepted.
WEIGHTS_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
RECIPE = "int8-1"  # change it with anything in the graph that changes its output
SIDE, LARGE_SIDE = 224, 448


def _graph_path(side: int) -> Path:
    return cache_folder() / "backbone" / f"dinov2-{WEIGHTS_SHA256[:12]}-{RECIPE}-{side}.onnx"


def prepare_backbone(folder: PathLike | None = None) -> None:
    """Make the network ready, from a ``folder`` with its model.safetensors or from the hub."""
    require_extra("neural", "the neural network")
    missing = [side for side in (SIDE, LARGE_SIDE) if not _graph_path(side).exists()]
    if missing or folder:
        from labelsearch.features.dinov2_graph import build_graph

        tensors = source_tensors(folder or os.environ.get("LABELSEARCH_BACKBONE"))
        for side in missing:
            write_atomically(_graph_path(side), build_graph(tensors, side))


def source_tensors(folder: PathLike | None = None) -> dict[str, Any]:
    from safetensors.numpy import load

    path = Path(folder).expanduser() / WEIGHTS_FILE if folder else _downloaded()
    if not path.is_file():
        raise ModelError(f"{folder} has no {WEIGHTS_FILE}; copy it there from {REPOSITORY}")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != WEIGHTS_SHA256:
        raise ModelError(f"{path} is damaged, or is not {REPOSITORY}'s; replace it")
    return dict(load(content))


def _downloaded() -> Path:
    from huggingface_hub import hf_hub_download, logging, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, WEIGHTS_FILE), str):
        return Path(cached)
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # or each retry prints a paragraph
    try:
        return Path(hf_hub_download(REPOSITORY, WEIGHTS_FILE))
    except Exception as error:  # its HTTP client's errors are not part of its interface
        raise ModelError(
            f"cannot download {REPOSITORY} ({type(error).__name__}); connect to the network once, "
            "or name a folder that has it with --backbone"
        ) from error
    finally:
        logging.set_verbosity(verbosity)


@cache
def session(side: int) -> Any:
    prepare_backbone()
    try:
        return open_graph(_graph_path(side))
    except Exception:  # a damaged cache; ONNX Runtime's errors share no narrower base
        _graph_path(side).unlink(missing_ok=True)
        prepare_backbone()
        return open_graph(_graph_path(side))


def open_graph(graph: Path | bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cv2.getNumThreads()  # which is 1 in a worker
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
