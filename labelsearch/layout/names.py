"""What a user's word for a class or a group stands for."""

import difflib

from labelsearch.classes import Classes, folded
from labelsearch.errors import UsageError


def vocabulary(classes: Classes) -> dict[str, tuple[int, ...]]:
    """Folded name -> class numbers. A class wins over its namesake, which is then "name group"."""
    words: dict[str, tuple[int, ...]] = {}
    for number, name in reversed(list(enumerate(classes.names))):  # ADE20K's "building, edifice"
        words |= {folded(part): (number,) for part in name.replace(";", ",").split(",")}
    for group in classes.group_names:
        members = tuple(i for i, own in enumerate(classes.groups) if own == group)
        words[f"{folded(group)} group"] = members
        words.setdefault(folded(group), members)
    words |= {folded(name): (number,) for number, name in enumerate(classes.names)}
    words.pop("", None)
    return words


def unknown_name(name: str, classes: Classes) -> str:
    nearest = difflib.get_close_matches(folded(name), vocabulary(classes), 1, 0.5)
    advice = f"did you mean {nearest[0]!r}?" if nearest else "'labelsearch info' lists the classes"
    return f"unknown class {name!r}; {advice}"


def members_of(name: str, classes: Classes) -> tuple[int, ...]:
    found = vocabulary(classes).get(folded(name))
    if found is None:
        raise UsageError(unknown_name(name, classes))
    return found
