"""Only a few large answers are read at once, however they arrive."""

import asyncio
import gzip

import pytest

from interlock_activities.executors import large_answers
from interlock_activities.executors.outbound import client
from interlock_core.models.action import LARGE

FRAMINGS = {
    "counted": lambda data: (b"content-length: %d" % len(data), data),
    "chunked": lambda data: (
        b"transfer-encoding: chunked",
        b"%x\r\n%b\r\n0\r\n\r\n" % (len(data), data),
    ),
    "gzip": lambda data: (b"content-encoding: gzip", gzip.compress(data)),
}


@pytest.mark.parametrize("size", [LARGE, LARGE + 1])
@pytest.mark.parametrize("framing", FRAMINGS)
def test_an_answer_takes_a_place_though_only_its_last_bytes_show_it_large(framing, size):
    header, body = FRAMINGS[framing](b"x" * size)
    if framing == "gzip":
        header += b"\r\ncontent-length: %d" % len(body)

    async def main():
        is_reading = asyncio.Event()

        async def answer(reader, writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\n%b\r\n\r\n" % header)
            await is_reading.wait()
            writer.write(body)
            writer.close()

        place = large_answers.LargeAnswers(1).of_action("fetch")
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
            url = "http://{}:{}".format(*server.sockets[0].getsockname())
            with place:
                async with client.open_session() as session, large_answers.Timeout(30):
                    response = await session.get(url)
                    is_reading.set()
                    return len(await client.read_start(response, bytearray())), place.is_taken

    assert asyncio.run(main()) == (size, size > LARGE)
