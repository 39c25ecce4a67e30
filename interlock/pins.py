"""The tools of each MCP server: as an operator accepted them, and as a worker last saw them.

A tool's description is read by the agent's model and its schema by policy, so a server may not
change either by itself. Workers write `seen`. After a server's first listing, only
`interlock upstream accept` writes `accepted`.
"""

from typing import Any, Literal

import orjson

Tool = dict[str, Any]  # its description, inputSchema and outputSchema
Tools = dict[str, Tool]
Standing = Literal["accepted", "changed", "new", "removed"]


def accepted_key(server: str) -> str:
    return f"upstream/{server}/accepted"


def seen_key(server: str) -> str:
    return f"upstream/{server}/seen"


def encode(tools: Tools) -> bytes:
    return orjson.dumps(tools, option=orjson.OPT_SORT_KEYS)


def decode(data: bytes | None) -> Tools:
    return orjson.loads(data) if data else {}


def standing(name: str, accepted: Tools, seen: Tools) -> Standing:
    if name not in accepted:
        return "new"
    if name not in seen:
        return "removed"
    return "accepted" if accepted[name] == seen[name] else "changed"
