"""Downloaded images, kept on disk for as long as their servers allow, up to a total size."""

import hashlib
import os
import re
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

MAX_BYTES = 256 << 20
_USUAL_SECONDS = 600
_LONGEST_SECONDS = 86_400


def lifetime(cache_control: str) -> int:
    if re.search("no-store|no-cache", cache_control, re.IGNORECASE):
        return 0
    stated = re.search(r"\bmax-age=(\d{1,10})", cache_control, re.IGNORECASE)
    return min(int(stated[1]), _LONGEST_SECONDS) if stated else _USUAL_SECONDS


class DownloadCache:
    """A file's modification time is when it expires. A cache that cannot be used is passed over."""

    def __init__(self, private_hosts: bool) -> None:
        self._folder = user_cache_path("labelsearch", appauthor=False) / "downloads"
        self._private_hosts = private_hosts

    def _path(self, url: str) -> Path:
        # What was fetched with private hosts allowed must not be served when they are not.
        return self._folder / hashlib.sha256(ascii((url, self._private_hosts)).encode()).hexdigest()

    def copy_out(self, url: str, target: Path) -> bool:
        with suppress(OSError):
            if self._path(url).stat().st_mtime > time.time():
                shutil.copyfile(self._path(url), target)
                return True
        return False

    def keep(self, url: str, source: Path, seconds: int) -> None:
        if seconds <= 0:
            return
        with suppress(OSError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            partial = shutil.copyfile(source, self._folder / secrets.token_hex(8))
            os.utime(partial, (time.time(), time.time() + seconds))
            partial.replace(self._path(url))

    def trim(self) -> None:
        """Delete what has expired, and then what would expire soonest."""
        with suppress(OSError):
            total = 0
            statuses = {path: path.stat() for path in self._folder.iterdir()}
            for path, status in sorted(statuses.items(), key=lambda item: -item[1].st_mtime):
                total += status.st_size
                if total > MAX_BYTES or status.st_mtime < time.time():
                    path.unlink()
