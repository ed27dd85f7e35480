"""The schema. A change to it needs a new FORMAT_VERSION and a migration."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    UniqueConstraint,
)

APPLICATION_ID = int.from_bytes(b"LBLS")
FORMAT_VERSION = 1

metadata = MetaData()

settings = Table(
    "settings",
    metadata,
    Column("key", String, primary_key=True),
    Column("value", JSON, nullable=False),
)

model_pieces = Table(
    "model_pieces",
    metadata,
    Column("digest", String, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

descriptors = Table(
    "descriptors",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", String, nullable=False),
    Column("fingerprint", String, nullable=False, unique=True),
    Column("dtype", String, nullable=False),
    Column("scale", JSON, nullable=False),
    Column("active", Boolean, nullable=False),  # at most one of each name
    Column("complete", Boolean, nullable=False),  # false while a file may lack its vector
    sqlite_autoincrement=True,
)

folders = Table(
    "folders",
    metadata,
    Column("path", LargeBinary, primary_key=True),
    Column("options", JSON, nullable=False),
)

# What was described. It outlives its files, so that a file that comes back costs nothing.
contents = Table(
    "contents",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),  # the image's, then any mask's
    sqlite_autoincrement=True,
)

files = Table(
    "files",
    metadata,
    Column("path", LargeBinary, primary_key=True),
    Column("stamp", LargeBinary, nullable=False),  # changes whenever the file may have
    Column("content_id", ForeignKey("contents.id"), index=True),
    Column("failure", String),  # why there is no content
    sqlite_with_rowid=False,
)

vectors = Table(
    "vectors",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("content_id", ForeignKey("contents.id"), nullable=False),
    Column("descriptor_id", ForeignKey("descriptors.id"), nullable=False),
    Column("data", LargeBinary, nullable=False),
    UniqueConstraint("content_id", "descriptor_id"),
)
