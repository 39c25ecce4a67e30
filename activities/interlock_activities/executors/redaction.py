"""Resolves the config's secrets, and removes them from whatever comes back."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from html.entities import codepoint2name
from pathlib import Path
from typing import Any
from weakref import WeakSet

from interlock_activities.executors import secret_rule
from interlock_core.config import secrets

REDACTED = b"[redacted]"

_ROTATIONS_KEPT = 8
_WIDEST_CHARACTER = 20  # four UTF-8 bytes, each percent-encoded twice
_SHORT_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}
_HOST = re.compile(r"[^/?#@]*")

_in_use: "WeakSet[Secrets]" = WeakSet()


def without_secrets(text: str) -> str:
    """For a log, which every worker of this process shares."""
    for each in list(_in_use):
        text = each.redact_text(text)
    return text


class _Secret:
    """One value, however a target spells it."""

    def __init__(self, value: str) -> None:
        encoded = set(_encodings(value.encode(errors="surrogateescape")))
        encoded |= {value.encode("utf-16-le", "replace")[:-1]}
        # Escaping leaves letters and digits alone, so a plain search rules out nearly all text.
        plain = max(re.findall("[A-Za-z0-9]*", value), key=len).encode()
        self.hints = {hint.lower() for hint in (plain, *encoded)}
        self.reach = len(value) * _WIDEST_CHARACTER
        self._value, self._encoded = value, encoded

    @cached_property
    def pattern(self) -> re.Pattern[bytes]:
        """That of a long token is slow to compile, and is seldom needed."""
        spelt = "".join(map(_spellings, self._value)).encode(errors="surrogateescape")
        forms = [spelt, *map(re.escape, sorted(self._encoded, key=len, reverse=True))]
        return re.compile(b"|".join(forms), re.IGNORECASE)


def _pieces(value: str) -> list[_Secret]:
    return [_Secret(piece) for piece in secret_rule.pieces(value)]


def _spellings(character: str) -> str:
    """A pattern for one character: as it is, or escaped for a URL, JSON, Python or HTML."""
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    units = character.encode("utf-16-be", "replace").hex(" ", 2).split()
    forms = [
        "".join(rf"(?:%|%25|\\x){byte:02x}" for byte in character.encode(errors="surrogateescape")),
        "".join(rf"\\{{1,4}}u{unit}" for unit in units),
        f"&#0{{0,3}}{code};|&#x0{{0,3}}{code:x};|&{codepoint2name.get(code, 'apos')};",
        r"\\{0,7}" + re.escape(character),
    ]
    if character in _SHORT_ESCAPES:
        forms.append(r"\\{1,4}" + _SHORT_ESCAPES[character])
    if character == " ":
        forms.append(r"\+")
    return f"(?:{'|'.join(forms)})"


def _encodings(value: bytes) -> Iterator[bytes]:
    yield value.hex().encode()
    yield b"%" + value.hex("%").encode()
    # Inside longer base64, the value may start at any of three offsets.
    for offset, skipped in enumerate((0, 2, 3)):
        text = base64.b64encode(bytes(offset) + value)[skipped : (offset + len(value)) * 4 // 3]
        if len(text) >= 2 * secret_rule.SHORTEST:
            yield text
            yield text.replace(b"+", b"-").replace(b"/", b"_")
            yield text.replace(b"+", b"%2B").replace(b"/", b"%2F")
            yield text.replace(b"/", b"\\/")


class Secrets:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._values: dict[str, dict[str, list[_Secret]]] = {}  # reference -> its recent values
        self._hints: list[tuple[bytes, _Secret]] = []
        self._reach = 0
        self.version = 0  # counts the calls of `remember_only`
        _in_use.add(self)

    def resolve(self, reference: str, may_be_host: bool = False) -> str:
        value = secrets.resolve(reference, self.folder)
        if not (may_be_host and _HOST.fullmatch(value)):
            self.remember(reference, value)
        return value

    def expand(self, text: str) -> str:
        return secrets.REFERENCE.sub(lambda match: self.resolve(match[1]), text)

    def remember_written(self, url: str, named: Mapping[str, str]) -> None:
        for value in secret_rule.written(url, named):
            self.remember(f"={value}", value)

    def remember_launch(self, words: list[str], env: Mapping[str, str]) -> None:
        self.remember_written("", env)
        for text in [*words, *env.values()]:
            if "://" in text:
                self.remember_written(text, {})

    def remember(self, reference: str, value: str) -> None:
        """Of the values that one reference has had, only the latest few are kept."""
        values = self._values.setdefault(reference, {})
        if value in values:
            return
        values[value] = _pieces(value)
        if len(values) > _ROTATIONS_KEPT:
            del values[next(iter(values))]
        self._index()

    def remember_only(self, reference: str, values: Iterable[str]) -> None:
        earlier = self._values.get(reference, {})
        self._values[reference] = {value: earlier.get(value) or _pieces(value) for value in values}
        self.version += 1
        self._index()

    def _index(self) -> None:
        known = [one for kept in self._values.values() for all_ in kept.values() for one in all_]
        self._hints = [(hint, secret) for secret in known for hint in secret.hints]
        self._reach = max((secret.reach for secret in known), default=0)

    def _spans(self, data: bytes) -> list[tuple[int, int]]:
        lowered = data.lower()
        suspects = {secret for hint, secret in self._hints if hint in lowered}
        return sorted(found.span() for one in suspects for found in one.pattern.finditer(data))

    def appear_in(self, data: bytes) -> bool:
        return bool(self._spans(data))

    def redact(self, data: bytes) -> bytes:
        return self._redact_until(data, len(data))[0]

    def redact_start(self, data: bytes) -> tuple[bytes, bytes]:
        """For a stream: the part that is safe to pass on, and a tail to put before what follows."""
        return self._redact_until(data, max(len(data) - self._reach, 0))

    def _redact_until(self, data: bytes, limit: int) -> tuple[bytes, bytes]:
        kept, position = [], 0
        for start, end in self._spans(data):
            if start >= max(limit, position):
                break
            if start >= position:
                kept += [data[position:start], REDACTED]
            position = max(position, end)
        return b"".join([*kept, data[position:limit]]), data[max(position, limit) :]

    def redact_text(self, text: str) -> str:
        return self.redact(text.encode(errors="replace")).decode(errors="replace")

    def redact_value(self, value: Any) -> Any:
        """Keeps JSON's shape. A number that holds a secret becomes a string."""
        if isinstance(value, dict):
            return {self.redact_text(key): self.redact_value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redact_value(item) for item in value]
        if isinstance(value, str):
            return self.redact_text(value)
        if type(value) in (int, float) and self.appear_in(str(value).encode()):
            return REDACTED.decode()
        return value
