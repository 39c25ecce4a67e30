"""What an agent may send. Whatever can reach a record has a known name and a capped length."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from interlock._shared.jsonio import check_limits, parse_within_limits
from interlock._shared.text import one_line
from interlock.errors import InvalidInput
from interlock_core.models.action import ACTION_ID, MAX_NAME, MAX_REASON
from interlock_core.models.task import MAX_TEXT

MAX_BODY = 1024 * 1024

_NO_NUL = r"^[^\x00]*$"
Name = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME, pattern=_NO_NUL)]
Reason = Annotated[str, StringConstraints(max_length=MAX_REASON, pattern=_NO_NUL)]
Fingerprint = Annotated[str, StringConstraints(pattern=r"^sha256:[0-9a-f]{64}$")]
ActionId = Annotated[str, StringConstraints(pattern=f"^{ACTION_ID.pattern}$")]


def _narrow(name: str) -> str:
    """These share an index row with the subject's id, and PostgreSQL ends a row at 2,704 bytes."""
    if len(name.encode()) > MAX_NAME:
        raise ValueError(f"must be at most {MAX_NAME} bytes as UTF-8")
    return name


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class SubjectBody(Body):
    type: Annotated[Name, StringConstraints(pattern=r"^[^/\x00]*$"), AfterValidator(_narrow)]
    id: Name


class _Reported(BaseModel):
    """Other members are dropped, not refused: SRF's own SDKs add some, such as token counts."""

    model_config = ConfigDict(strict=True)
    at: Annotated[str, StringConstraints(max_length=40)] | None = None
    content: Literal["not_captured"] | None = None


class Retrieval(_Reported):
    type: Literal["retrieval"]
    source: Name
    doc_refs: list[Name] = Field(max_length=100)


class ModelCall(_Reported):
    type: Literal["model_call"]
    provider: Name
    model: Name
    version: Name | None = None
    config_hash: Fingerprint | None = None
    input_hash: Fingerprint
    output_hash: Fingerprint


class ToolCall(_Reported):
    type: Literal["tool_call"]
    name: Name
    args_hash: Fingerprint
    result_hash: Fingerprint
    status: Name


Reported = Annotated[Retrieval | ModelCall | ToolCall, Field(discriminator="type")]


class Submission(Body):
    action: Annotated[Name, AfterValidator(_narrow)]
    params: dict[str, Any] = Field(default_factory=dict)
    subject: SubjectBody | None = None
    on_behalf_of: Name | None = None
    model: Name | None = None
    context: Any = None
    events: Annotated[list[Reported], Field(max_length=100)] | None = None
    parent_id: ActionId | None = None


class VoteBody(Body):
    decision: Literal["approve", "reject"]
    params_hash: Name
    reason: Reason | None = None
    basis: Name | None = None
    params: dict[str, Any] | None = None
    reuse: bool = False
    terms: Name | None = None

    @model_validator(mode="after")
    def _asks_for_one_thing(self) -> Self:
        if self.decision == "reject" and (self.params is not None or self.reuse):
            raise ValueError("a rejection takes neither `params` nor `reuse`")
        if self.params is not None and self.reuse:
            raise ValueError("a vote may change `params` or ask for `reuse`, but not both")
        return self


class TaskBody(Body):
    text: Annotated[str, StringConstraints(max_length=MAX_TEXT)]
    on_behalf_of: Name | None = None
    actions: Annotated[list[Name], Field(max_length=256)] | None = None
    expires: Name = "1h"


class SettlementBody(Body):
    happened: bool
    reason: Annotated[Reason, StringConstraints(min_length=1)]


B = TypeVar("B", bound=Body)


def read_body(kind: type[B], data: bytes) -> B:
    return _validated(kind, parse_within_limits(data))


def checked(kind: type[B], value: Any) -> B:
    """For a value that some other front has already parsed."""
    check_limits(value)
    return _validated(kind, value)


def _validated(kind: type[B], value: Any) -> B:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        raise InvalidInput(explain(error.errors()[0])) from None


def explain(error: Any) -> str:
    """One of pydantic's findings, without the value that it is about."""
    problems = {
        "extra_forbidden": "unknown field",
        "model_type": "must be a JSON object",
        "union_tag_invalid": "an agent may report only retrieval, model_call and tool_call events",
    }
    place = one_line(".".join(map(str, error["loc"])), 100) or "the body"
    return f"{place}: {problems.get(error['type'], error['msg'].removeprefix('Value error, '))}"
