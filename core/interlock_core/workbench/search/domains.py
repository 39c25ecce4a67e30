"""The values worth trying at one place of the input, given its schemas and the clues."""

import itertools
import random
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from interlock_core.catalogue.schemas import Checker, Schema
from interlock_core.policy.shapes import type_of
from interlock_core.workbench.search import boundaries
from interlock_core.workbench.search.clues import Clues, Place, distinct, is_number
from interlock_core.workbench.search.keywords import (
    expanded,
    implied_types,
    listed,
    of_others,
    scalar_part,
    spelt_out,
)

ABSENT: Any = object()
Aim = Mapping[Place, list[Any]]
"""The places to change and all that lead to them, each with the literals to prefer."""

_PLAIN: dict[str, list[Any]] = {
    "string": ["a", "b", ""],
    "number": [0, 1, -1, 10**9],
    "boolean": [False],
    "null": [None],
}
_ITEM: Schema = {}  # marks a member of a list, which has the same place as the list
_DEEPEST = 8
_MOST_ALTERNATIVES = 16


class Sources(NamedTuple):
    root: Schema  # what a `$ref` points into
    clues: Clues


class _List(NamedTuple):
    items: "Domain"
    lengths: list[int]
    fixed: dict[int, "Domain"]  # by `prefixItems`, and then `contains`


class Domain:
    """It may offer a value that the schemas refuse, so whole requests are checked afterwards."""

    def __init__(
        self, sources: Sources, place: Place, nodes: list[Any], optional: bool, depth: int = 0
    ) -> None:
        self.place, self.optional = place, optional
        self._sources, self._depth = sources, depth
        self._ways = list(itertools.islice(expanded(nodes, sources.root), _MOST_ALTERNATIVES))
        self._near: dict[tuple[type, Any], list[Any]] = {}
        literals = sources.clues.literals
        tested = next((place[:n] for n in range(len(place), 0, -1) if place[:n] in literals), place)
        self._literals = literals.get(tested, [])
        self._names = sorted({p[len(place)] for p in literals if p[: len(place)] == place != p})
        self._is_item = any(node is _ITEM for node in nodes)

    def _types(self, way: list[Schema]) -> set[str]:
        if declared := [node["type"] for node in way if "type" in node]:
            named = ([kinds] if isinstance(kinds, str) else kinds for kinds in declared)
            return set.intersection(*({k.replace("integer", "number") for k in n} for n in named))
        if values := [value for node in way for value in listed(node)]:
            return set(map(type_of, values))
        if self.place in self._sources.clues.lists and not self._is_item:
            return {"array"}
        implied = {kind for node in way for kind in implied_types(node)}
        guessed = {"object"} if self._names else set(map(type_of, self._literals))
        return implied or guessed or {"string", "boolean"}

    @property
    def default(self) -> Any:
        return next((n["default"] for way in self._ways for n in way if "default" in n), ABSENT)

    def _ways_to(self, kind: str) -> list[list[Schema]]:
        ways = self._ways if self._depth < _DEEPEST else []
        free = (way for way in ways if not any(map(listed, way)))
        return [way for way in free if kind in self._types(way)]

    @cached_property
    def _checker(self) -> Checker:
        ways = [
            [{"type": sorted(self._types(way)) or "object"}] + [scalar_part(node) for node in way]
            for way in self._ways
        ]
        return Checker({"anyOf": [False, *({"allOf": way} for way in ways)]})

    def near(self, literal: Any) -> list[Any]:
        if (key := (type(literal), literal)) not in self._near:
            values = boundaries.around(literal)
            if not (fitting := list(filter(self._checker.accepts, values))) and is_number(literal):
                lengths = (n for n in values if type(n) is int and 2 < n <= boundaries.LONGEST)
                texts = [*map(str, values), *("a" * n for n in lengths)]
                fitting = list(filter(self._checker.accepts, texts))
            self._near[key] = fitting
        return self._near[key]

    @cached_property
    def values(self) -> list[Any]:
        """Those that are not put together from parts, plainest first."""
        nodes = [node for way in self._ways for node in way]
        own = [value for node in nodes for value in spelt_out(node)]
        plain = [
            v for way in self._ways for k in sorted(self._types(way)) for v in _PLAIN.get(k, ())
        ]
        whole = [value for value in own if isinstance(value, dict | list)]
        own = [value for value in own if not isinstance(value, dict | list)]
        if self.place == ("now",):
            found = [*boundaries.instants([*own, *self._literals]), *filter(_is_instant, own)]
        elif self._literals or own or self.place in self._sources.clues.literals:
            edges = [*own, *self._literals, *boundaries.combined([*own, *self._literals])]
            found = [*plain, True, *(value for edge in edges for value in self.near(edge))]
            for step in (node["multipleOf"] for node in nodes if "multipleOf" in node):
                found += [round(n // step * step + step, 9) for n in found if is_number(n)]
        else:
            found = [*plain, True]
        return sorted([*filter(self._checker.accepts, distinct(found)), *whole], key=size)

    @cached_property
    def objects(self) -> list[dict[str, "Domain"]]:
        return [self._members(way) for way in self._ways_to("object")]

    def _members(self, way: list[Schema]) -> dict[str, "Domain"]:
        required = [name for node in way for name in node.get("required", ())]
        declared = [name for node in way for name in node.get("properties", ())]
        names = [*declared, *required, *self._names]
        if not names and self._literals:  # a mapping that policy iterates over
            names = ["a", *(one for one in self._literals[:4] if isinstance(one, str))]
        members = {}
        for name in dict.fromkeys(names):
            nodes = [node.get("properties", {}).get(name, of_others(node)) for node in way]
            # The fields of a fact are taken to be there, since no schema says which may not be.
            optional = name not in required and (self.place[:1] != ("facts",) or False in nodes)
            place = (*self.place, name)
            members[name] = Domain(self._sources, place, nodes, optional, self._depth + 1)
        return members

    @cached_property
    def lists(self) -> list[_List]:
        return [self._list(way) for way in self._ways_to("array")]

    def _list(self, way: list[Schema]) -> _List:
        def domain(*more: Any) -> Domain:
            return Domain(self._sources, self.place, [_ITEM, *more], False, self._depth + 1)

        every = [node["items"] for node in way if isinstance(node.get("items"), dict)]
        firsts = [one for node in way for one in node.get("prefixItems", ())]
        firsts += [node["contains"] for node in way if "contains" in node]
        least = max([len(firsts), *(node.get("minItems", 0) for node in way)])
        most = min([boundaries.LONGEST, *(node["maxItems"] for node in way if "maxItems" in node)])
        counts = [one + more for one in self._literals if type(one) is int for more in (-1, 0, 1)]
        wanted = {least, least + 1, least + 2, *counts[:12], *([most] if most <= 20 else [])}
        lengths = sorted(length for length in wanted if least <= length <= most)
        fixed = {index: domain(one, *every) for index, one in enumerate(firsts)}
        return _List(domain(*every), lengths or [0], fixed)

    def fitted(self, value: Any = ABSENT) -> Any:
        """The value, with each part that does not belong here replaced by the plainest."""
        if value is ABSENT and self.optional:
            return ABSENT
        if self.objects and (isinstance(value, dict) or value is ABSENT or not self.values):
            given = value if isinstance(value, dict) else {}
            members = self._form_of(given)
            return _present({n: one.fitted(given.get(n, ABSENT)) for n, one in members.items()})
        if self.lists and (isinstance(value, list) or not self.values):
            form, items = self.lists[0], value if isinstance(value, list) else []
            items = [*items, *(items[-1:] or [ABSENT]) * (form.lengths[0] - len(items))]
            fitted = (form.fixed.get(n, form.items).fitted(one) for n, one in enumerate(items))
            return [one for one in fitted if one is not ABSENT]
        if value is not ABSENT and self._checker.accepts(value):
            return value
        return next(iter(self.values), ABSENT)

    def _form_of(self, value: dict[str, Any]) -> dict[str, "Domain"]:
        if len(self.objects) == 1:
            return self.objects[0]
        return max(self.objects, key=lambda members: len(members.keys() & value.keys()))

    def drawn(self, chance: random.Random, aim: Aim) -> Any:
        is_tested = self._names or self.place in self._sources.clues.literals
        # Other fields grow rarer with depth, or a schema that refers to itself would be huge.
        if self.optional and chance.random() > (0.75 if is_tested else 1 / self._depth**2):
            return ABSENT
        if self.objects and (not self.values or chance.random() < 0.8):
            members = chance.choice(self.objects)
            return _present({name: one.drawn(chance, aim) for name, one in members.items()})
        if self.lists and (not self.values or chance.random() < 0.8):
            form = chance.choice(self.lists)
            length = chance.choice(form.lengths if chance.random() < 0.1 else form.lengths[:3])
            items = [
                form.fixed.get(n, form.items).drawn(chance, aim) for n in range(min(length, 9))
            ]
            items += items[-1:] * (length - len(items))
            return [one for one in items if one is not ABSENT]
        wanted = aim.get(self.place) or self._literals
        if wanted and self.place != ("now",) and chance.random() < 0.8:
            for _ in range(4):
                if near := self.near(chance.choice(wanted)):
                    return near[0] if chance.random() < 0.6 else chance.choice(near)
        return chance.choice(self.values) if self.values else ABSENT

    def varied(self, value: Any, chance: random.Random, aim: Aim) -> Any:
        """A copy in which the places that are aimed at may differ."""
        if isinstance(value, dict) and self.objects:
            members = self._form_of(value)
            aimed = [name for name, one in members.items() if one.place in aim]
            redraws = (self.optional or self.values or self.objects[1:]) and chance.random() < 0.2
            if aimed and not redraws:
                changed = {n: members[n].varied(value.get(n, ABSENT), chance, aim) for n in aimed}
                return _present(value | changed)
        elif isinstance(value, list) and value and self.lists and chance.random() < 0.5:
            form, index = self.lists[0], chance.randrange(len(value))
            item = form.fixed.get(index, form.items).varied(value[index], chance, aim)
            kept = value[index + (chance.random() < 0.7) :]
            return [*value[:index], *([] if item is ABSENT else [item]), *kept]
        elif value is not ABSENT and chance.random() < 0.1:
            return value
        return self.drawn(chance, aim)

    def neighbours(self, value: Any, aim: Aim | None = None) -> Iterator[Any]:
        """Each value that differs in one place."""
        yield from [ABSENT] * self.optional + self.values
        if is_number(value):  # so that shrinking closes in on a boundary that no literal names
            halvings = range(1, int(abs(value)).bit_length())
            yield from (round(value - int(value / 2**n), 9) for n in halvings)
        if isinstance(value, dict) and self.objects:
            for name, member in self._form_of(value).items():
                if aim is None or member.place in aim:
                    inner = aim if aim and any(p[:-1] == member.place for p in aim) else None
                    for other in member.neighbours(value.get(name, ABSENT), inner):
                        yield _present(value | {name: other})
        elif isinstance(value, list) and self.lists:
            form = self.lists[0]
            filler = value[-1:] or [one for one in [form.items.fitted()] if one is not ABSENT]
            yield from ((value + filler * length)[:length] for length in form.lengths)
            for index, item in enumerate(value[:3]):
                for other in (ABSENT, *form.fixed.get(index, form.items).neighbours(item, aim)):
                    yield [
                        *value[:index],
                        *([] if other is ABSENT else [other]),
                        *value[index + 1 :],
                    ]

    def within(self) -> Iterator["Domain"]:
        """Itself, and the places in it that policy tests."""
        yield self
        for members in self.objects:
            for name in self._names:
                yield from members[name].within()
        for form in self.lists:
            for inner in (form.items, *form.fixed.values()):
                yield from inner.within()


def size(value: Any) -> tuple[int, float, float]:
    """Fewer parts come first, then shorter text, then smaller numbers."""
    if isinstance(value, dict | list):
        sizes = map(size, value.values() if isinstance(value, dict) else value)
        parts, text, amount = zip((1, 0, 0), *sizes, strict=True)
        return sum(parts), sum(text), sum(amount)
    if isinstance(value, str):
        return 1, (len(value) or 1) + (value != "a") / 2, 0  # of the shortest, "a" reads best
    return 1, 0, abs(value or 0) + (is_number(value) and value < 0) / 2


def _present(members: dict[str, Any]) -> dict[str, Any]:
    if ABSENT not in members.values():
        return members
    return {name: value for name, value in members.items() if value is not ABSENT}


def _is_instant(value: Any) -> bool:
    return isinstance(value, str) and value in boundaries.instants([value])
