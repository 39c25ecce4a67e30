"""JSON with exactly one reading: strict parsing, RFC 8785 canonical form, and SRF fingerprints."""

import hashlib
import json
import re
from contextlib import suppress
from typing import Any

import jiter
import orjson
import rfc8785

from interlock.errors import InvalidInput

MAX_DEPTH = 64
_NUMBER_BITS = 53
_NUMBER_LIMIT = 2.0**_NUMBER_BITS
_SORTED = orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER
_TOO_BIG = "a number's magnitude is 2^53 or more, so it has no single form; send it as a string"

# orjson agrees with RFC 8785 except on whole or exponent floats (1.0, 1e-6) and on the order of
# keys with characters beyond U+FFFF among those with U+E000 to U+FFFF.
# A false alarm inside a string only costs time.
_WHOLE_FLOAT = re.compile(rb"\.0(?=[,\]}]|$)")
_EXPONENT = re.compile(rb"e(?:\+\d+|-[1-6])(?:[,\]}]|$)")
_ASTRAL_KEY = re.compile(rb'[\xf0-\xf4](?:[^"\\\xf0-\xf4]|\\.)*+":')
_MARK = b"\0"  # JSON never holds one
_ALL_BUT_QUOTES_AND_MARKS = bytes(range(1, 256)).replace(b'"', b"")

_LONG_TEXT = 4096
_BYTES_PER_MEMBER = 64  # with longer ones, scanning the bytes costs more than it saves
_LONG_WHOLE_FLOAT = re.compile(rb"\.0(?<=\d{16}\.0)")
_BRACES_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_ALL_BUT_QUOTES_AND_BRACKETS = bytes(range(256)).translate(None, b'"[]{}')


def parse(data: bytes) -> Any:
    """Refuses what readers disagree on: duplicate keys, NaN and lone surrogates."""
    try:
        return jiter.from_json(data, allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        cause = str(error)
        if "recursion" in cause:
            cause = f"it is nested past {MAX_DEPTH} levels"
        elif "hex escape" in cause or "surrogate" in cause:
            cause = f"it holds a lone surrogate ({cause})"
        elif re.search(rb"[:,\[]\s*(NaN|-?Infinity)", data):
            cause = f"NaN and Infinity are not JSON ({cause})"
        raise InvalidInput(f"not valid JSON: {cause[:200]}") from None


def parse_within_limits(data: bytes) -> Any:
    """`parse` and `check_limits`. They decide, but many members are tried a quicker way first."""
    if len(data) > _LONG_TEXT and data.count(b",") > len(data) // _BYTES_PER_MEMBER:
        with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
            value = orjson.loads(data)
            written = orjson.dumps(value, option=orjson.OPT_STRICT_INTEGER)
            outline = _outline(written)
            # A duplicate key would have been dropped, and its quotes with it.
            has_all_keys = outline.count(b'"') == _without_escapes(data).count(b'"')
            if has_all_keys and _is_shallow(outline) and not _may_have_big_float(written):
                return value
    check_limits(value := parse(data))
    return value


def _without_escapes(data: bytes) -> bytes:
    """Each quote that is left begins or ends a string."""
    if b"\\" in data and b'\\"' in data:  # one byte is far quicker to look for
        return data.replace(b"\\\\", b"").replace(b'\\"', b"")
    return data


def _outline(data: bytes) -> bytes:
    return _without_escapes(data).translate(_BRACES_AS_BRACKETS, _ALL_BUT_QUOTES_AND_BRACKETS)


def _is_shallow(outline: bytes) -> bool:
    brackets = b"".join(outline.replace(b'""', b"").split(b'"')[::2])
    for _ in range(MAX_DEPTH):
        brackets = brackets.replace(b"[]", b"")  # the innermost level
    return not brackets


def _may_have_big_float(data: bytes) -> bool:
    return bool((b"+" in data and b"e+" in data) or _LONG_WHOLE_FLOAT.search(data))


def check_limits(value: Any, depth: int = 1) -> None:
    """Refuses a parsed value that is too deep or holds a number with no single form."""
    level = [value]  # a level at a time, since a call for each member is slow
    while level:
        deeper: list[Any] = []
        for member in level:
            kind = type(member)
            if kind is str:
                continue
            if kind is int:
                if member.bit_length() > _NUMBER_BITS:
                    raise InvalidInput(_TOO_BIG)
            elif kind is float:
                if not abs(member) < _NUMBER_LIMIT:
                    raise InvalidInput(_TOO_BIG)
            elif kind is dict or kind is list:
                if depth > MAX_DEPTH:
                    raise InvalidInput(f"not valid JSON: it is nested past {MAX_DEPTH} levels")
                deeper += member.values() if kind is dict else member
        level, depth = deeper, depth + 1


def canonical(value: Any) -> bytes:
    """RFC 8785 bytes of a value that holds only JSON's types and finite numbers."""
    try:
        data = orjson.dumps(value, option=_SORTED)
        if not ((0xEE in data or 0xEF in data) and _ASTRAL_KEY.search(data)):
            return _with_canonical_floats(data)
    except orjson.JSONEncodeError:
        pass  # the reference implementation below names the cause
    try:
        return rfc8785.dumps(value)
    except rfc8785.IntegerDomainError:
        raise InvalidInput(_TOO_BIG) from None
    except (rfc8785.CanonicalizationError, UnicodeError, RecursionError):
        raise InvalidInput("the value has no canonical JSON form") from None


def _with_canonical_floats(data: bytes) -> bytes:
    """Parses again only if cutting off each `.0` would not do, since that is five times as slow."""
    # `e` alone is too common to search for, and `find` is quicker than `in` on short bytes.
    if not ((data.find(b"+") > 0 or data.find(b"e-") > 0) and _EXPONENT.search(data)):
        marked, count = _WHOLE_FLOAT.subn(_MARK, data)
        if not count:
            return data
        if not _has_mark_in_string(marked):
            return marked.replace(b"-0" + _MARK, b"0").replace(_MARK, b"")
    return orjson.dumps(json.loads(data, parse_float=_canonical_float))


def _has_mark_in_string(data: bytes) -> bool:
    """If none is, the quotes between any two marks come in pairs."""
    quotes = _without_escapes(data).translate(None, _ALL_BUT_QUOTES_AND_MARKS)
    return quotes.count(b'"') != 2 * quotes.count(b'""')


def _canonical_float(text: str) -> orjson.Fragment:
    is_odd = "e" in text or text == "-0.0"
    return orjson.Fragment(rfc8785.dumps(float(text)) if is_odd else text.removesuffix(".0"))


def content_of(value: Any) -> bytes:
    """The bytes that SRF fingerprints: bytes as they are, strings as UTF-8, the rest canonical."""
    if isinstance(value, bytes):
        return value
    return value.encode() if isinstance(value, str) else canonical(value)


def json_of(content: bytes, is_text: bool) -> bytes:
    """Undoes `content_of` as far as JSON. The bytes alone cannot tell the string "1" from 1."""
    return orjson.dumps(content.decode()) if is_text else content


def fingerprint(value: Any) -> str:
    return "sha256:" + hashlib.sha256(content_of(value)).hexdigest()
