"""Reads that are the same inside and outside a transaction."""

from collections.abc import Awaitable, Iterable
from typing import Literal

from msgspec import json

from interlock_core.models.action import Action
from interlock_core.models.credential import Credential
from interlock_core.store.databases.database import Reader
from interlock_core.store.packing import unpack
from interlock_core.store.state import State

Table = Literal["actions", "credentials"]
Docs = dict[str, bytes]  # by id

encode = json.Encoder().encode
_decode_action = json.Decoder(Action).decode
decode_credential = json.Decoder(Credential).decode
decode_state = json.Decoder(State).decode


async def unpack_action(reader: Reader, action_id: str, doc: bytes) -> Action:
    return _decode_action(await unpack(reader, doc, "action", action_id))


async def unpack_actions(reader: Reader, docs: Docs) -> list[Action]:
    return [await unpack_action(reader, action_id, doc) for action_id, doc in docs.items()]


def unpack_record(reader: Reader, position: int, body: bytes) -> Awaitable[bytes]:
    return unpack(reader, body, "record at position", position)


def unpack_trace(reader: Reader, action_id: str, body: bytes) -> Awaitable[bytes]:
    return unpack(reader, body, "trace of", action_id)


async def read_docs(reader: Reader, table: Table, ids: Iterable[str]) -> Docs:
    rows = await reader.all(f"SELECT id, doc FROM {table} WHERE id IN ?", list(ids))
    return {row[0]: row[1] for row in rows}


async def read_actions(reader: Reader, ids: Iterable[str]) -> list[Action]:
    return await unpack_actions(reader, await read_docs(reader, "actions", ids))


async def read_credentials(reader: Reader, ids: Iterable[str]) -> dict[str, Credential]:
    docs = await read_docs(reader, "credentials", ids)
    return {credential_id: decode_credential(doc) for credential_id, doc in docs.items()}


async def read_state(reader: Reader) -> State:
    return decode_state((await reader.all("SELECT doc FROM state"))[0][0])


async def read_traces(reader: Reader, action_id: str) -> list[bytes]:
    rows = await reader.all(
        "SELECT body FROM traces WHERE action_id = ? ORDER BY ordinal", action_id
    )
    return [await unpack_trace(reader, action_id, body) for (body,) in rows]


async def read_record(reader: Reader, position: int) -> bytes:
    rows = await reader.all("SELECT body FROM records WHERE position = ?", position)
    return await unpack_record(reader, position, rows[0][0])
