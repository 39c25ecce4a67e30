"""Trains the dictionaries that rows are packed with, so that they follow the policy and traffic.

They hold only pieces of what is kept for good in any case, and are never changed or deleted.
"""

import secrets
from contextlib import suppress
from typing import Any

import zstandard

from interlock_core.store import packing
from interlock_core.store.transaction import Transaction

_EARLY = (128, 1024)  # positions in the ledger
_EVERY = 8192  # training takes about 10 ms
_RECORDS = 200  # to train on, with their actions and traces
_FEWEST_SAMPLES = 100
_LARGEST_SAMPLE = 8192
_SIZE = 16 * 1024
_IDS = range(2**15, 2**31)  # those that Zstandard does not reserve
_SMALL = f"length(body) < {_LARGEST_SAMPLE}"
_LATEST = f"SELECT action_id, body FROM records WHERE position >= ? AND {_SMALL}"
_THEIR_ROWS = f"""SELECT body FROM (
    SELECT body FROM traces WHERE action_id IN ? UNION ALL SELECT doc FROM actions WHERE id IN ?
    ) AS theirs WHERE {_SMALL}"""


async def prepare(tx: Transaction) -> None:
    """Comes before each record. Where no dictionary can be had, rows are only larger."""
    if tx.state.size in _EARLY or tx.state.size % _EVERY == _EVERY - 1:
        await _train(tx)
    await packing.load(tx.reader, tx.state.dictionary)


async def _train(tx: Transaction) -> None:
    records = await tx.sql.all(_LATEST, tx.state.size - _RECORDS)
    ids = [action_id for action_id, _ in records if action_id]
    samples: list[Any] = []
    for *_, stored in (*records, *await tx.sql.all(_THEIR_ROWS, ids, ids)):
        with suppress(packing.Damaged):
            samples.append((await packing.unpack(tx.sql, stored, "row", ""))[:_LARGEST_SAMPLE])
    if len(samples) < _FEWEST_SAMPLES:
        return
    # Zstandard's own id is a hash of only part of a dictionary. One that was rolled back, and is
    # still loaded, would often share it with the next, and pack rows that nobody else could read.
    dictionary_id = secrets.choice(_IDS)
    with suppress(zstandard.ZstdError):
        trained = zstandard.train_dictionary(
            _SIZE, samples, k=2000, d=8, f=16, level=packing.LEVEL, dict_id=dictionary_id
        )
        body = packing.pack(trained.as_bytes(), packing.NO_DICTIONARY)
        # If its id is taken, the earlier dictionary of that id serves.
        await tx.sql.many(
            "INSERT INTO dictionaries VALUES (?, ?) ON CONFLICT DO NOTHING",
            [(each, body) for each in packing.ids_of_copies(dictionary_id)],
        )
        tx.state.dictionary = dictionary_id
