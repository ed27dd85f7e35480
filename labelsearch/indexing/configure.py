"""Choosing the models and descriptors that a catalog keeps."""

from sqlalchemy import Connection

from labelsearch.classes import Classes
from labelsearch.db import contents, settings
from labelsearch.errors import CatalogError
from labelsearch.extractor import FROM_MASKS, STORED
from labelsearch.modelfile import bundled_model, model_digest
from labelsearch.parsing.parser import BUNDLED, Parser, load_parser


def configure(
    connection: Connection, labeller: Parser | Classes | None, reparse: bool, neural: bool
) -> None:
    """Labels come from a parser, or from masks in these classes.

    A catalog keeps the models that it was made with, unless ``reparse`` lets them be replaced.
    """
    digests = settings.get(connection, "models", {})
    if "codebook" not in digests:
        digests["codebook"] = _store(connection, bundled_model("codebook"))
    # By itself, reparse moves to this release's bundled parser, but never away from a user's own.
    bundled = settings.get(connection, "bundled", "bundled")
    wanted = "neural" if neural else bundled
    if labeller is None and bundled and ("labels" not in digests or reparse or wanted != bundled):
        labeller = load_parser(wanted)
    if labeller is not None:
        digests["labels"] = _adopt(connection, labeller, digests.get("labels"), reparse)
    settings.put(connection, "models", digests)

    active = settings.active_descriptors(connection)
    for name, descriptor in STORED.items():
        fingerprint = descriptor.fingerprint(digests)
        if name == "neural" and not neural and name not in active:
            continue
        if name not in active or active[name].fingerprint != fingerprint:
            encoding = descriptor.encoding
            settings.activate(connection, name, fingerprint, encoding.dtype, encoding.scale)
    settle(connection)


def _adopt(
    connection: Connection, labeller: Parser | Classes, current: str | None, reparse: bool
) -> str:
    if isinstance(labeller, Classes):
        classes, summary, content = labeller, "masks", b""
        digest = FROM_MASKS + model_digest(ascii((classes.names, classes.groups)).encode())
    else:
        classes, summary, content = labeller.classes, labeller.summary(), labeller.to_bytes()
        digest = model_digest(content)
    if digest == current:
        return digest
    if not reparse and (count := contents.live_count(connection)):
        raise CatalogError(
            f"the catalog's labels come from another parser or class list "
            f"({settings.get(connection, 'labeller')}); "
            f"add --reparse to label its {count:,} images again"
        )
    settings.put(connection, "classes", classes.to_json())
    settings.put(connection, "labeller", summary)
    ours = (name for name, file in BUNDLED.items() if content == bundled_model(file))
    settings.put(connection, "bundled", next(ours, ""))
    settings.put_model(connection, digest, content)
    return digest


def settle(connection: Connection) -> int:
    """Mark the descriptors that every image has by now, and count those left to describe."""
    lacking: set[int] = set()
    for descriptor in settings.active_descriptors(connection).values():
        if not descriptor.complete:
            ids = contents.lacking(connection, descriptor.id)
            settings.set_complete(connection, descriptor.id, not ids)
            lacking.update(() if descriptor.is_imported else ids)
    return len(lacking)


def _store(connection: Connection, content: bytes) -> str:
    digest = model_digest(content)
    settings.put_model(connection, digest, content)
    return digest
