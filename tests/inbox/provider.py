"""A real OIDC provider on loopback."""

from contextlib import contextmanager
from operator import attrgetter

import pytest
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from oidc_provider_mock import _app, run_server_in_thread


@contextmanager
def running_provider():
    """Yields its issuer."""
    with pytest.MonkeyPatch.context() as patch, run_server_in_thread(require_nonce=True) as server:
        if "get_jwt_config" in vars(_app.OpenIDCode):
            _fit_to_authlib(patch)
        yield f"http://localhost:{server.server_port}"


def _fit_to_authlib(patch):
    """The provider's last release for Python 3.11 uses server hooks that Authlib has renamed."""
    for name in ("redirect_uri", "data"):
        moved = property(attrgetter(f"payload.{name}"))
        patch.setattr(FlaskOAuth2Request, name, moved, raising=False)
    hooks = {
        "get_client_claims": lambda self, _: {"iss": self.get_jwt_config(None)["iss"]},
        "resolve_client_private_key": lambda self, _: self.get_jwt_config(None)["key"],
    }
    for name, hook in hooks.items():
        patch.setattr(_app.OpenIDCode, name, hook)
