"""Records, traces and actions are stored as Zstandard frames, each naming its dictionary.

Rows of one store share most of their bytes, so a dictionary that was trained on earlier ones takes
a row to a fifth of its size. A row of plain JSON, as format 1 wrote them, is read as it is.
"""

import threading
from contextlib import suppress

import zstandard

from interlock.errors import SetupError
from interlock_core.store.databases.database import Reader

NO_DICTIONARY = 0
LEVEL = 1

_MOST_LOADED = 32
_DAMAGE = (zstandard.ZstdError, MemoryError)  # a damaged header may claim any size


class Damaged(SetupError):
    """A stored row cannot be unpacked."""


class _Codec:
    def __init__(self, dictionary: zstandard.ZstdCompressionDict | None) -> None:
        self.compress = zstandard.ZstdCompressor(LEVEL, dictionary, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor(dictionary).decompress


class _Codecs(threading.local):
    """Threads may not share one. Stores may, since a dictionary's id is drawn at random."""

    def __init__(self) -> None:
        self.plain = _Codec(None)
        self.loaded: dict[int, _Codec] = {}


_codecs = _Codecs()


def pack(body: bytes, dictionary_id: int) -> bytes:
    """Uses no dictionary until this thread has loaded that one, as reading a row with it does."""
    return _codecs.loaded.get(dictionary_id, _codecs.plain).compress(body)


async def unpack(reader: Reader, stored: bytes, what: str, which: object) -> bytes:
    """`what` and `which` name the row, should it be damaged."""
    if stored[:1] == b"{":
        return stored
    try:
        dictionary_id = zstandard.get_frame_parameters(stored).dict_id
        if codec := _codecs.loaded.get(dictionary_id) or await load(reader, dictionary_id):
            return codec.decompress(stored)
    except _DAMAGE:
        raise Damaged(f"the store's {what} {which} is damaged") from None
    raise Damaged(
        f"the store's {what} {which} needs the dictionary {dictionary_id}, which is lost or damaged"
    )


def ids_of_copies(dictionary_id: int) -> list[int]:
    """A dictionary is stored twice, since thousands of rows depend on it."""
    return [dictionary_id, -dictionary_id]


async def load(reader: Reader, dictionary_id: int) -> _Codec | None:
    if dictionary_id == NO_DICTIONARY:
        return _codecs.plain
    loaded = _codecs.loaded
    if dictionary_id not in loaded:
        sql = "SELECT body FROM dictionaries WHERE id IN ?"
        for (stored,) in await reader.all(sql, ids_of_copies(dictionary_id)):
            with suppress(*_DAMAGE):
                content = _codecs.plain.decompress(stored)
                loaded[dictionary_id] = _Codec(zstandard.ZstdCompressionDict(content))
                break
        if len(loaded) > _MOST_LOADED:
            del loaded[next(iter(loaded))]
    return loaded.get(dictionary_id)
