"""`{field}` templates over an action's parameters: summaries, subjects, URLs and bodies."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from interlock._shared.jsonio import canonical
from interlock.errors import InvalidInput
from interlock_core.text.phrases import Phrase

# `${NAME}` is a secret, not a field.
FIELD = re.compile(r"(?<!\$)\{(\$id|(?:\$result|[A-Za-z_][\w-]*)(?:\.[\w-]+)*)\}")


class MissingField(InvalidInput):
    def __init__(self, path: str) -> None:
        super().__init__(f"parameter '{path}' is missing")
        self.path = path


def fields(template: str) -> list[str]:
    return FIELD.findall(template)


def value_at(values: Any, path: str) -> Any:
    """Follows a dotted path, such as `customer.tier` or `items.0.sku`."""
    for step in path.split("."):
        if isinstance(values, (dict, Mapping)) and step in values:
            values = values[step]
        elif isinstance(values, list) and step.isdecimal() and int(step) < len(values):
            values = values[int(step)]
        else:
            raise MissingField(path)
    return values


def as_text(value: Any) -> str:
    return str(value) if isinstance(value, str) or type(value) is int else canonical(value).decode()


def render(template: str, values: Mapping[str, Any], missing: str | None = None) -> str:
    """Fills the fields in one pass, so a value is never read as a template itself."""
    parts = list(_split(template))
    for place in range(1, len(parts), 2):
        try:
            parts[place] = as_text(value_at(values, parts[place]))
        except MissingField:
            if missing is None:
                raise
            parts[place] = missing
    return "".join(parts)


def headline(template: str, params: Mapping[str, Any]) -> Phrase:
    """As `render`, for people to read. A field that was left out shows as `?`."""
    return Phrase(
        (render(f"{{{part}}}", params, "?"), True) if i % 2 else (part, False)
        for i, part in enumerate(_split(template))
    )


@lru_cache(maxsize=1024)
def _split(template: str) -> tuple[str, ...]:
    """Its own words and the fields' paths, by turns."""
    return tuple(FIELD.split(template))
