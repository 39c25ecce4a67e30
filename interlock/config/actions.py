"""The `[actions.*]` and `[mcp.*]` sections: what agents may ask for, and how it is performed."""

from typing import Any, Literal

from pydantic import Field

from interlock.clock import HOUR, SECOND
from interlock.config.section import Duration, Section


class SubjectTemplate(Section):
    type: str
    id: str


class HttpTarget(Section):
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    url: str
    headers: dict[str, str] = Field(default_factory=dict)
    body: dict[str, Any] | None = None
    encoding: Literal["json", "form"] = "json"
    reference: str | None = None


class FactLookup(Section):
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    function: str | None = None
    pick: list[str] | None = None
    timeout: Duration = 5 * SECOND


class ActionConfig(Section):
    description: str = ""
    summary: str | None = None
    subject: SubjectTemplate | None = None
    http: HttpTarget | None = None
    facts: dict[str, FactLookup] = Field(default_factory=dict)
    params_schema: dict[str, Any] | None = Field(default=None, alias="schema")
    idempotent: bool = False
    retry_for: Duration = HOUR
    timeout: Duration = 30 * SECOND
    adverse: bool = False
    read_only: bool = False


class McpServer(Section):
    command: list[str] | None = None
    env: dict[str, str] = Field(default_factory=dict)
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    read_only: list[str] = Field(default_factory=list)
    timeout: Duration = 30 * SECOND
