"""The catalogue as MCP tools."""

from functools import cached_property
from typing import Any, NamedTuple

from interlock._shared.tools import STATUS_TOOL, tool_names, tool_schema
from interlock_core.models.catalogue import Catalogue, Definition
from interlock_core.models.credential import Credential
from interlock_gateway.mcp.wire import LONGEST_WAIT

_REQUEST_ID = {
    "type": "string",
    "description": "Leave out, unless you mean to do the very same thing again: then a new value.",
}
_STATUS = {
    "name": STATUS_TOOL,
    "description": "Waits for an action that was pending or running, and returns its result.",
    "inputSchema": {
        "type": "object",
        "required": ["id"],
        "properties": {
            "id": {"type": "string", "description": "The action's id, which starts with DEC-."},
            "wait": {
                "type": "number",
                "minimum": 0,
                "description": f"Seconds to wait. The default, and the most, is {LONGEST_WAIT}.",
            },
        },
    },
    "annotations": {"readOnlyHint": True},
}


class Tool(NamedTuple):
    definition: Definition
    request_id: str | None  # the argument that marks a deliberate repeat


class Toolbox:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.names = tool_names(catalogue.actions)
        self.tools = {
            self.names[action]: Tool(definition, _request_id(definition))
            for action, definition in catalogue.actions.items()
        }

    def offered(self, name: str, caller: Credential) -> Tool | None:
        tool = self.tools.get(name)
        return tool if tool and tool.definition.is_offered_to(caller.roles) else None

    def tool_of(self, action: str) -> Tool | None:
        return self.tools.get(self.names.get(action, ""))

    def listing(self, caller: Credential) -> list[dict[str, Any]]:
        return [*(self._listed[each.name] for each in self.catalogue.listed_for(caller)), _STATUS]

    @cached_property
    def _listed(self) -> dict[str, dict[str, Any]]:
        return {tool.definition.name: _listed(name, tool) for name, tool in self.tools.items()}


def _request_id(definition: Definition) -> str | None:
    if definition.read_only:
        return None
    name = "interlock_request_id"
    while name in definition.schema.get("properties", ()):
        name += "_"
    return name


def _listed(name: str, tool: Tool) -> dict[str, Any]:
    definition, schema = tool.definition, tool_schema(tool.definition.schema)
    if tool.request_id:
        schema["properties"][tool.request_id] = _REQUEST_ID
    # No outputSchema: clients would check "pending" against it, and raise.
    return {
        "name": name,
        "title": definition.name,
        "description": definition.description or definition.name,
        "inputSchema": schema,
        "annotations": {"readOnlyHint": definition.read_only},
    }
