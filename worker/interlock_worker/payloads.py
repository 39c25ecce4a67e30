"""Ids and plans travel as plain JSON. Temporal's own converter tries five encodings for each."""

from collections.abc import Sequence
from typing import Any

import orjson
from temporalio.api.common.v1 import Payload
from temporalio.converter import DataConverter, PayloadConverter

_METADATA = {"encoding": b"json/plain"}


class _PlainJson(PayloadConverter):
    def to_payloads(self, values: Sequence[Any]) -> list[Payload]:
        return [Payload(metadata=_METADATA, data=orjson.dumps(value)) for value in values]

    def from_payloads(
        self, payloads: Sequence[Payload], type_hints: list[type] | None = None
    ) -> list[Any]:
        return [orjson.loads(payload.data or b"null") for payload in payloads]


CONVERTER = DataConverter(payload_converter_class=_PlainJson)
