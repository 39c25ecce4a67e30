"""`localstripe` on loopback. Its own command listens everywhere and writes a shared file."""

import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx

KEY = "sk_test_4eC39HqLyjWD"
_SERVE = """
import socket, sys
from aiohttp import web
from localstripe import resources, server
resources.Store.dump_to_disk = lambda self: None
web.run_app(server.app, sock=socket.socket(fileno=int(sys.argv[1])), print=None)
"""


@contextmanager
def local_stripe():
    """Yields a client that holds KEY."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        command = [sys.executable, "-c", _SERVE, str(descriptor)]
        process = subprocess.Popen(command, pass_fds=[descriptor])
    try:
        with httpx.Client(base_url=url, auth=(KEY, ""), timeout=60, trust_env=False) as client:
            yield client
    finally:
        process.kill()
        process.wait()


def new_charge(stripe, amount):
    card = {"number": "4242424242424242", "exp_month": 12, "exp_year": 2040, "cvc": "123"}
    fields = {f"card[{name}]": value for name, value in card.items()}
    token = stripe.post("/v1/tokens", data=fields).raise_for_status().json()["id"]
    customer = stripe.post("/v1/customers", data={"source": token}).raise_for_status().json()["id"]
    charge = {"customer": customer, "amount": amount, "currency": "eur"}
    return stripe.post("/v1/charges", data=charge).raise_for_status().json()["id"]
