import os
import random
import socket
import time


def eventually(check, seconds=60, every=0.05):
    """Returns the first truthy answer of `check`."""
    deadline = time.monotonic() + seconds
    while not (answer := check()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(every)
    return answer


_ports = random.Random(os.getpid())


def free_port():
    """From below the ephemeral range, so no outgoing connection takes it before it is used."""
    while True:
        port = _ports.randrange(10_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
