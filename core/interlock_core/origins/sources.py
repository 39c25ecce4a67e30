"""Says, for each watched value, who vouches for it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Literal, NamedTuple

from interlock_core.models.catalogue import Definition
from interlock_core.models.task import FROM_TEXT, MAX_WATCHED, Origins
from interlock_core.origins.links import link_form, links_in
from interlock_core.origins.spelling import exact, is_named


class Form(NamedTuple):
    """How a task remembers a value."""

    kind: Literal["value", "link", "supplied"]
    text: str


def forms_to_remember(value: str) -> Iterator[Form]:
    yield Form("value", written := exact(value))
    if (link := link_form(value)) != written:
        yield Form("link", link)


def _forms_to_find(value: str, is_link: bool) -> list[Form]:
    if is_link:
        return [Form("value", form := link_form(value)), Form("link", form)]
    return [Form("value", exact(value))]


class Watched:
    """One action's watched values. Those past the cap are listed, and have no source."""

    def __init__(self, definition: Definition, values: Mapping[str, list[str]]) -> None:
        self._values, self._link_paths = values, definition.watch_links
        pairs = ((path, value) for path in values for value in values[path])
        self._forms = {
            (path, value): _forms_to_find(value, path in self._link_paths)
            for path, value in islice(pairs, MAX_WATCHED)
        }

    def forms(self) -> set[Form]:
        return {form for forms in self._forms.values() for form in forms}

    def origins(self, text: str, vouchers: Callable[[Form], Iterable[str]]) -> Origins:
        found: Origins = {path: {v: [] for v in values} for path, values in self._values.items()}
        has_links = any(self._values[path] for path in self._link_paths)
        links = set(map(link_form, links_in(text))) if has_links else set()
        text = exact(text)
        for (path, value), forms in self._forms.items():
            form = forms[0].text
            if form in links if path in self._link_paths else is_named(form, text):
                found[path][value].append(FROM_TEXT)
            found[path][value] += sorted({name for form in forms for name in vouchers(form)})
        return found
