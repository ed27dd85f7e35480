"""Opening the catalog's file, and transactions on it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from labelsearch.db import settings
from labelsearch.db.tables import APPLICATION_ID, FORMAT_VERSION, metadata
from labelsearch.errors import CatalogError
from labelsearch.paths import file_identity

_PAGE_SIZE = 16384  # vectors of 1 to 4 KB waste a fifth of the default 4 KB pages
_BUSY_SECONDS = 30
_WAL_BYTES_KEPT = 24 << 20
_CHECKPOINT_MILLISECONDS = 1000


class Database:
    """Touches no file until it is used. Only ``changing(create=True)`` makes one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._may_create = False
        self._opened_file: tuple[int, int] | None = None
        self._engine = create_engine(
            "sqlite://", creator=self._connect, poolclass=QueuePool, max_overflow=-1
        )

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One unchanging view of the catalog, whatever a writer does meanwhile."""
        with self._transaction("BEGIN") as connection:
            if self._is_blank(connection):
                raise self._missing()
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """All or nothing. Readers tell by the generation that their caches are stale."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection
            settings.put(connection, "generation", os.urandom(8).hex())
        self._empty_log(_WAL_BYTES_KEPT)

    def _empty_log(self, above_bytes: int) -> None:
        """SQLite's own checkpoints never wait, so readers that overlap would let the WAL grow."""
        log = Path(f"{self.path}-wal")
        if log.exists() and log.stat().st_size > above_bytes:
            with self._errors(), self._engine.connect() as connection:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={_CHECKPOINT_MILLISECONDS}")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
                connection.exec_driver_sql(f"PRAGMA busy_timeout={_BUSY_SECONDS * 1000}")

    @contextmanager
    def changing(self, create: bool = False) -> Iterator[None]:
        """Be the only process that changes the catalog, across many transactions."""
        from filelock import FileLock, Timeout

        self._may_create = create
        if create:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction("BEGIN") as connection:
            if self._is_blank(connection) and not create:
                raise self._missing()
        lock = FileLock(f"{self.path}.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise CatalogError(
                f"another labelsearch is already running on {self.path}; try again when it is done"
            ) from None
        try:
            self._create_if_blank()
            yield
            self._empty_log(0)  # so that the file alone is the catalog, even while a server has it
        finally:
            lock.release()

    def model(self, digest: str) -> bytes:
        with self.reading() as connection:
            return settings.get_model(connection, digest)

    def reclaim_space(self) -> None:
        with self._errors(), self._engine.connect() as connection:
            # As a script, because the pragma frees one page for each step that it is run.
            connection.connection.executescript("PRAGMA incremental_vacuum")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _create_if_blank(self) -> None:
        with self._errors(), self._engine.connect() as connection:
            if not self._is_blank(connection):
                return
            for pragma in (f"page_size={_PAGE_SIZE}", "auto_vacuum=2", "journal_mode=WAL"):
                connection.exec_driver_sql(f"PRAGMA {pragma}")
        with self.writing() as connection:
            metadata.create_all(connection)
            connection.exec_driver_sql(f"PRAGMA application_id={APPLICATION_ID}")
            connection.exec_driver_sql(f"PRAGMA user_version={FORMAT_VERSION}")

    def _is_blank(self, connection: Connection) -> bool:
        """Whether nothing is stored yet. Raises unless the file is that, or a catalog."""
        application = connection.exec_driver_sql("PRAGMA application_id").scalar()
        if application != APPLICATION_ID:
            # SQLite takes a file of one byte for an empty database.
            if connection.exec_driver_sql("SELECT 1 FROM sqlite_master").first() or (
                0 < self.path.stat().st_size < 512
            ):
                raise self._foreign()
            return True
        version = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
        if version > FORMAT_VERSION:
            raise CatalogError(
                f"{self.path} has format {version}, from a newer labelsearch; upgrade to use it"
            )
        return False

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        if (identity := file_identity(self.path)) != self._opened_file:
            self._engine.dispose()  # or a deleted catalog would go on answering
            self._opened_file = identity
        with self._errors(), self._engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    def _connect(self) -> sqlite3.Connection:
        if self.path.exists() and not self.path.is_file():
            raise self._foreign()
        if not self.path.exists() and not self._may_create:
            raise self._missing()
        options = "mode=rwc" if self._may_create else "mode=rw"
        if not os.access(self.path.parent, os.W_OK) and not Path(f"{self.path}-wal").exists():
            # A reader of a WAL database makes files beside it, unless told that none can change it.
            options = "mode=ro&immutable=1"
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?{options}",
            timeout=_BUSY_SECONDS,
            uri=True,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            connection.execute("PRAGMA synchronous=NORMAL")
            connection.execute(f"PRAGMA journal_size_limit={_WAL_BYTES_KEPT}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise self._foreign() from error
            advice = {
                sqlite3.SQLITE_FULL: "free some space and run this again; nothing stored is lost",
                sqlite3.SQLITE_IOERR: "is the disk full, or unplugged? Nothing stored is lost",
                sqlite3.SQLITE_CORRUPT: "restore it from a backup, or index into a new catalog",
                sqlite3.SQLITE_BUSY: "another program is writing to it; try again later",
            }.get(code, "check that you may read and write it and its folder")
            raise CatalogError(f"{self.path}: {error.orig}; {advice}") from error

    def _missing(self) -> CatalogError:
        return CatalogError(
            f"there is no catalog at {self.path}; run 'labelsearch index DIR' first"
        )

    def _foreign(self) -> CatalogError:
        return CatalogError(f"{self.path} is not a labelsearch catalog; name another file")
