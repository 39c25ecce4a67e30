"""When two values are the same. Whatever grants is strict, and whatever withholds is generous."""

import html
import re
import unicodedata
from urllib.parse import unquote

_DOMAIN_OF_ADDRESS = re.compile(
    r"(?<![^\s<(\[\"',;])([\w.+'-]{1,64}@)([A-Za-z0-9-]+\.[A-Za-z0-9.-]+)"
)
_OPENERS = "([{<\"'`\u201c\u2018\u00ab"
_END = re.compile(r"(?:['\u2019]s)?[)\]}>\"'`\u201d\u2019\u00bb.,;:!?]{0,8}(?:\s|\Z)|[,;](?!\d)")
_ENTITY = re.compile(r"(&#?[xX]?)0*(\w{1,32};?)")  # `unescape` raises at thousands of digits
_NOT_ALPHANUMERIC = re.compile(r"https?://|[\W_]")
_FINER_AND_FINER = [
    re.compile(f"[{separators}]+")
    for separators in (r"\n,;|", r"<>()\"`", r"\s", r"'\[\]{}:=?&#*", "/@", r"\W_")
]
_LINK_OR_ADDRESS = re.compile(r"https?://[!#-;=?-~]+|[a-z0-9_.+'-]{1,64}@[a-z0-9.-]+")


def exact(value: str) -> str:
    """Only the letter case of a mail address's domain makes no difference."""
    if "@" not in value:
        return value
    return _DOMAIN_OF_ADDRESS.sub(lambda address: address[1] + address[2].lower(), value)


def is_named(value: str, text: str) -> bool:
    """Whether the value stands in the text as a whole word or phrase. Both are `exact`."""
    at = text.find(value)
    if at < 0 or value != value.strip() or not any(map(str.isalnum, value)):
        return False
    while at >= 0:
        before = text[max(at - 8, 0) : at].rstrip(_OPENERS)
        in_number = before[-2:-1].isdigit() and value[0].isdigit()  # as in 1,000
        begins = not before or before[-1].isspace() or (before[-1] in ",;" and not in_number)
        if begins and _END.match(text, at + len(value)):
            return True
        at = text.find(value, at + 1)
    return False


def decoded(text: str) -> str:
    """Without the escapes, accents, invisible characters and letter case that a target may drop."""
    text = unquote(_ENTITY.sub(lambda entity: html.unescape(entity[1] + entity[2]), text))
    if not text.isascii():
        plain = unicodedata.normalize("NFKD", text)
        text = "".join(c for c in plain if unicodedata.category(c) not in ("Cf", "Mn"))
    return text.casefold()


def loose(value: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", decoded(value))


def loose_parts(text: str) -> set[str]:
    """Whatever a target might take out of this text: all of it, a line, an item, a word."""
    text = decoded(text)
    pieces, words = {text}, set(text.split())
    marked = (word for word in words if "@" in word or "://" in word)
    found = {text, *words, *(each for word in marked for each in _LINK_OR_ADDRESS.findall(word))}
    for separators in _FINER_AND_FINER:
        pieces = {part for each in pieces if not each.isalnum() for part in separators.split(each)}
        found |= pieces
    return {each if each.isalnum() else _NOT_ALPHANUMERIC.sub("", each) for each in found}
