"""How people sign in, and how they hear that an action waits for them."""

from pydantic import Field

from interlock.config.section import Section


class OidcConfig(Section):
    issuer: str
    client_id: str
    client_secret: str | None = None


class InboxConfig(Section):
    pass


class ChannelConfig(Section):
    roles: list[str] = Field(default_factory=list)  # empty means every role
