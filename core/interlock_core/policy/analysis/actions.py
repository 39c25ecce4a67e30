"""The actions that a policy is checked against, including those that are not known yet."""

from functools import cache, reduce

from interlock_core.catalogue.definitions import server_of
from interlock_core.config import Config
from interlock_core.models.catalogue import Catalogue
from interlock_core.policy.analysis.premises import ANY_REST, Premises, matches
from interlock_core.policy.findings import is_slip_for
from interlock_core.policy.inputs import input_shape
from interlock_core.policy.shapes import InputPath, Shape


class Actions:
    """Only a worker's catalogue is `complete`: no other process loads the Python modules."""

    def __init__(self, config: Config, catalogue: Catalogue, complete: bool) -> None:
        self.shapes = {name: input_shape(config, one) for name, one in catalogue.actions.items()}
        self.definitions = catalogue.actions
        self.unknown = input_shape(config, None)
        self._config = config
        self._functions_may_come = bool(config.gateway.modules) and not complete
        listed = {server_of(config, name) for name in self.shapes}
        self._silent_servers = config.mcp.keys() - listed
        self._functions_listed = any(one.settles_params for one in catalogue.actions.values())
        # Many rules ask the same, and each answer takes a pass over all the actions.
        self._admitted, self._shape_at = cache(self._find_admitted), cache(self._find_shape)

    def may_come(self, name: str) -> bool:
        """An MCP server's tools come and go, and that must not stop a policy from loading."""
        return self._functions_may_come or server_of(self._config, name) is not None

    def is_misspelt(self, name: str) -> bool:
        """Whether a tool that its server does not list is a letter or two from one that it does."""
        server = server_of(self._config, name)
        tools = [known for known in self.shapes if server and known.startswith(f"{server}.")]
        return any(is_slip_for(name, tool) for tool in tools)

    def is_unlisted(self, name: str) -> bool:
        """Whether it would be among actions of which no list has been seen."""
        unseen_functions = self._functions_may_come and not self._functions_listed
        return unseen_functions or server_of(self._config, name) in self._silent_servers

    def any_unknown(self, premises: Premises) -> bool:
        """Whether a rule with these premises may be about an action whose schema is not at hand."""
        if premises.actions is None:
            return self.is_unlisted("") or bool(self._silent_servers)
        return any(
            not any(matches(name, known) for known in self.shapes)
            or (name.endswith(ANY_REST) and self.any_unknown(Premises()))
            for name in premises.actions
        )

    def admitted(self, premises: Premises) -> dict[str, Shape]:
        return self._admitted(Premises(actions=premises.actions))

    def _find_admitted(self, premises: Premises) -> dict[str, Shape]:
        return {name: shape for name, shape in self.shapes.items() if premises.admits(name)}

    def reaching(self, premises: Premises) -> dict[str, Shape]:
        """Those admitted that can also have each field that the conditions read."""
        return {
            name: shape
            for name, shape in self.admitted(premises).items()
            if all(shape.possible(path) == len(path) for path in premises.present)
            and not any(matches(other, name) for other in premises.excluded)
        }

    def may_lack(self, path: InputPath, premises: Premises) -> bool:
        """Whether an action that can have the field can also come without it."""
        shapes = list(self.reaching(premises).values())
        if path[0] not in ("params", "facts", "usage"):
            shapes.append(self.unknown)
        having = [shape for shape in shapes if shape.within(path) is not None]
        not_null = {*premises.not_null, *(one[:-1] for one in premises.present)}
        return not all(shape.promises(path, premises.present, not_null) for shape in having)

    def shape_at(self, path: InputPath, premises: Premises) -> Shape:
        return self._shape_at(path, Premises(actions=premises.actions))

    def _find_shape(self, path: InputPath, premises: Premises) -> Shape:
        shapes = [shape.within(path) for shape in self.admitted(premises).values()]
        if not shapes or self.any_unknown(premises):
            shapes.append(self.unknown.within(path))
        return reduce(Shape.either, [shape for shape in shapes if shape] or [Shape()])

    def union(self) -> Shape:
        """The shape of `input`, whatever the action."""
        more = self._functions_may_come or self._config.mcp or not self.shapes
        return reduce(Shape.either, [*self.shapes.values(), *([self.unknown] if more else [])])
