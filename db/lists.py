"""Long lists of ids as one SQL parameter."""

import json
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Select, bindparam, func, select

# Unlike IN (?, ?, ...), this has no limit on length and compiles only once.
LISTED_IDS: Select[Any] = select(func.json_each(bindparam("ids")).table_valued("value").c.value)


def listed(ids: Iterable[int]) -> dict[str, Any]:
    return {"ids": json.dumps(list(map(int, ids)))}
