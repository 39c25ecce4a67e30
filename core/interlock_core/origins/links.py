"""Finds the links in a text. Any word that some reader might follow is one, and is taken whole."""

import re
from collections.abc import Iterator

from interlock_core.origins.spelling import decoded, exact

_MARKUP = re.compile(r"</?(?:a|b|br|div|em|i|li|p|span|strong|td|tr|ul)/?>|[<>\"`]|\]\(")
# A browser drops the line breaks inside an attribute, and so joins its words.
_ATTRIBUTE = re.compile(r"""(?:href|src)\s{0,99}=\s{0,99}(?:"([^"]+)"|'([^']+)')""", re.IGNORECASE)
_NO_DOMAIN_ENDS_IN = "csv|docx?|gif|html?|jpe?g|json|pdf|png|pptx?|txt|xlsx?"
_SIGN_OF_LINK = re.compile(
    rf"""[/\\]{{2}}[\w\[]
    | \b(?:https?|ftp|file|mailto|tel|sms|data|javascript):\S
    | [^\s.]\\?[.\u3002](?!(?:{_NO_DOMAIN_ENDS_IN})(?![\w-]))[^\W\d_]{{2}}
    | \d(?:[.\u3002]\d{{1,3}}){{3}}""",
    re.VERBOSE,
)
# A part of each sign above, or what could decode to one. Most words have none.
_MAY_HOLD_LINK = re.compile(r"[/\\:%&\x80-\U0010ffff]|\.\w")
_PLAIN_LINK = re.compile(r"(?:https?://)?([a-z0-9.-]+(?::\d+)?)([/?#].*)?", re.I | re.ASCII)


def links_in(text: str) -> list[str]:
    """Each as it is written, without the punctuation around it."""
    quoted = [double or single for double, single in _ATTRIBUTE.findall(text)]
    words = dict.fromkeys(_ATTRIBUTE.sub('"href"', text).split())
    found = (link for word in filter(_MAY_HOLD_LINK.search, words) for link in _links_in_word(word))
    return list(dict.fromkeys([*found, *filter(_is_link, map(_bare, quoted))]))


def _links_in_word(word: str) -> Iterator[str]:
    """Only some readers end a link at markup, so a word that runs on past it is a link too."""
    has_link = runs_on = False
    for piece in map(_bare, _MARKUP.split(word)):
        if _is_link(piece):
            has_link = True
            yield piece
        elif has_link:
            runs_on = runs_on or any(map(str.isalnum, piece))
    if runs_on:
        yield _bare(word)


def _bare(word: str) -> str:
    return word.lstrip("([{'*_\u201c\u2018").rstrip(")]}'*_.,;:!?\u201d\u2019")


def _is_link(word: str) -> bool:
    return bool(_SIGN_OF_LINK.search(re.sub(r"[\t\r\n]", "", decoded(word))))


def link_form(link: str) -> str:
    """`http` or `https`, the host's letter case and a lone slash after it make no difference."""
    if not (plain := _PLAIN_LINK.fullmatch(link)):
        return exact(link)
    return plain[1].lower() + ("" if plain[2] in (None, "/") else plain[2])
