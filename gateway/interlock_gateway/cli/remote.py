"""For commands that call the gateway with the key in INTERLOCK_TOKEN."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from interlock.client import Client

_PATIENCE_SECONDS = 10


def has_token() -> bool:
    return bool(os.environ.get("INTERLOCK_TOKEN"))


def gateway_url() -> str | None:
    """INTERLOCK_URL, else where this folder's config says that the gateway is."""
    if (url := os.environ.get("INTERLOCK_URL")) or not Path("interlock.toml").exists():
        return url
    from interlock.config import load_config

    return load_config().gateway.url


def gateway_client() -> "Client":
    from interlock.client import Client

    return Client(gateway_url(), retry_for=_PATIENCE_SECONDS)
