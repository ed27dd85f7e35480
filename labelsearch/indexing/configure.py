"""Choosing the models and descriptors that a catalog keeps."""

from sqlalchemy import Connection

from labelsearch.db import contents, settings
from labelsearch.errors import CatalogError
from labelsearch.extractor import STORED
from labelsearch.modelfile import bundled_model, model_digest
from labelsearch.parsing.parser import Parser, load_parser


def configure(connection: Connection, parser: Parser | None, reparse: bool) -> None:
    """A catalog keeps the models that it was made with, unless ``reparse`` replaces the parser."""
    digests = settings.get(connection, "models", {})
    if "codebook" not in digests:
        digests["codebook"] = _store(connection, bundled_model("codebook"))
    # By itself, reparse moves to this release's bundled parser, but never away from a user's own.
    if parser is None and (
        "labels" not in digests or (reparse and settings.get(connection, "bundled"))
    ):
        parser = load_parser()
    if parser and model_digest(content := parser.to_bytes()) != digests.get("labels"):
        if not reparse and (count := contents.live_count(connection)):
            raise CatalogError(
                f"the catalog was built with another parser; add --reparse to parse its "
                f"{count:,} images again"
            )
        settings.put(connection, "classes", parser.classes.to_json())
        settings.put(connection, "labeller", parser.summary())
        settings.put(connection, "bundled", content == bundled_model("parser"))
        digests["labels"] = _store(connection, content)
    settings.put(connection, "models", digests)

    active = settings.active_descriptors(connection)
    for name, descriptor in STORED.items():
        fingerprint = descriptor.fingerprint(digests)
        if name not in active or active[name].fingerprint != fingerprint:
            encoding = descriptor.encoding
            settings.activate(connection, name, fingerprint, encoding.dtype, encoding.scale)
    settle(connection)


def settle(connection: Connection) -> int:
    """Mark the descriptors that every image has by now, and count the images that lack one."""
    lacking: set[int] = set()
    for descriptor in settings.active_descriptors(connection).values():
        if not descriptor.complete:
            ids = contents.lacking(connection, descriptor.id)
            settings.set_complete(connection, descriptor.id, not ids)
            lacking.update(ids)
    return len(lacking)


def _store(connection: Connection, content: bytes) -> str:
    digest = model_digest(content)
    settings.put_model(connection, digest, content)
    return digest
