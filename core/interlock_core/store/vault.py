"""The store's own keys. The master key wraps these and nothing else, so changing it is quick."""

import os
import secrets
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from msgspec import json

from interlock._shared.jsonio import content_of
from interlock.errors import SetupError
from interlock_core.config import Config
from interlock_core.evidence.signing import Signer
from interlock_core.models.outcome import Content
from interlock_core.models.salt import bits_of, salt_of
from interlock_core.store import master_key
from interlock_core.store.databases.database import Reader, Row, Writer
from interlock_core.store.master_key import Label, MasterKey

_NONCE_SIZE = 12
_HASH_SIZE = 18  # without the key, nobody can search for a collision
_LABEL = "master key"  # a row beside the keys that it wraps, so that one read sees both
_ORIGINALS, _HASHES, _SECRETS = "originals", "hashes", "secrets"
_UNSALTED = "unsalted originals"  # of format 1, which encrypted them under the master key itself
_WRAPPED = "SELECT name, wrapped FROM wrapped_keys"


class Key:
    def __init__(self, secret: bytes) -> None:
        self.secret = secret
        self._keyed = HMAC(secret, SHA256())

    def derive(self, purpose: str, data: bytes = b"") -> bytes:
        mac = self._keyed.copy()
        mac.update(purpose.encode() + data)
        return mac.finalize()

    def encrypt(self, data: bytes, place: str) -> bytes:
        """Each place has a key of its own, so a ciphertext opens nowhere else."""
        nonce = os.urandom(_NONCE_SIZE)
        return nonce + AESGCM(self.derive(place)).encrypt(nonce, data, None)

    def decrypt(self, data: bytes, place: str) -> bytes:
        try:
            return AESGCM(self.derive(place)).decrypt(data[:_NONCE_SIZE], data[_NONCE_SIZE:], None)
        except (InvalidTag, ValueError):
            raise SetupError(
                f"the master key does not open {place}: it is another store's key, "
                "or the stored value was changed"
            ) from None


def label_in(wrapped_keys: Iterable[Row]) -> Label:
    return json.decode(next(row[1] for row in wrapped_keys if row[0] == _LABEL), type=Label)


async def read_label(reader: Reader) -> Label:
    return label_in(await reader.all(_WRAPPED))


class Vault:
    """It is of no use until `make_keys` or `unlock`. `brought` is a master key from a backup."""

    master: MasterKey  # as this process found it, which may since have been retired

    def __init__(self, config: Config, brought: MasterKey | None = None) -> None:
        self._config, self._brought = config, brought
        self._keys: dict[str, Key] = {}
        self._signers: dict[str, Signer] = {}

    async def make_keys(self, writer: Writer, *, from_format_1: bool) -> None:
        self._keys = {n: Key(secrets.token_bytes(32)) for n in (_ORIGINALS, _HASHES, _SECRETS)}
        if not from_format_1:
            self.master = await master_key.first(self._config)
            await self.wrap_under(self.master, writer)
            return
        self.master = self._brought or await master_key.find(self._config, None)
        self._keys[_UNSALTED] = old = Key(self.master.secret.encode())
        live = "SELECT key_id, wrapped_seed FROM signing_keys WHERE length(wrapped_seed) > 0"
        for key_id, wrapped in await writer.all(live):  # another store's master key fails here
            place = f"signing key {key_id}"
            sql = "UPDATE signing_keys SET wrapped_seed = ? WHERE key_id = ?"
            await writer.all(sql, self.encrypt(old.decrypt(wrapped, place), place), key_id)
        await self.wrap_under(self.master, writer)

    async def wrap_under(self, master: MasterKey, writer: Writer) -> None:
        """Under a later master key, format 1's is left out: its originals must have been freed."""
        wrapping = Key(master.secret.encode())
        rows = [
            (name, wrapping.encrypt(key.secret, f"the key for {name}"))
            for name, key in self._keys.items()
            if name != _UNSALTED or key.secret == wrapping.secret
        ]
        await writer.all("DELETE FROM wrapped_keys")
        insert = "INSERT INTO wrapped_keys VALUES (?, ?)"
        await writer.many(insert, [*rows, (_LABEL, json.encode(master.label))])

    async def unlock(self, reader: Reader) -> None:
        rows = await reader.all(_WRAPPED)
        self.master = self._brought or await master_key.find(self._config, label_in(rows))
        wrapping = Key(self.master.secret.encode())
        for name, wrapped in rows:
            if name != _LABEL:
                self._keys[name] = Key(wrapping.decrypt(wrapped, f"the key for {name}"))

    def derive(self, purpose: str) -> bytes:
        return self._keys[_SECRETS].derive(purpose)

    def encrypt(self, data: bytes, place: str) -> bytes:
        return self._keys[_SECRETS].encrypt(data, place)

    def decrypt(self, data: bytes, place: str) -> bytes:
        return self._keys[_SECRETS].decrypt(data, place)

    async def signer(self, key_id: str, reader: Reader) -> Signer:
        if key_id not in self._signers:
            sql = "SELECT wrapped_seed FROM signing_keys WHERE key_id = ?"
            wrapped = (await reader.all(sql, key_id))[0][0]
            self._signers[key_id] = Signer(self.decrypt(wrapped, f"signing key {key_id}"))
        return self._signers[key_id]

    def keyed_hash(self, purpose: str, value: object) -> str:
        """Shows that two values are equal, to nobody who can only guess one.

        `value` is bytes, text or JSON. The hashes of two purposes have nothing in common.
        """
        mac = self._keys[_HASHES].derive(f"{purpose}\n", content_of(value))
        return b64encode(mac[:_HASH_SIZE]).decode()

    def encrypt_original(self, action_id: str, content: Content) -> bytes:
        bits = bits_of(content.salt)
        plain = bytes([len(bits)]) + bits + content.data
        return self._keys[_ORIGINALS].encrypt(plain, f"{action_id} {content.fingerprint}")

    def decrypt_original(
        self, action_id: str, fingerprint: str, body: bytes, *, with_salt: bool
    ) -> bytes:
        place = f"{action_id} {fingerprint}"
        try:
            plain = self._keys[_ORIGINALS].decrypt(body, place)
        except SetupError:
            return self._decrypt_unsalted(body, place)
        end_of_salt = 1 + plain[0]
        data = plain[end_of_salt:]
        return data + salt_of(plain[1:end_of_salt]) if with_salt else data

    def _decrypt_unsalted(self, body: bytes, place: str) -> bytes:
        if self.has_originals_under_master_key:
            with suppress(SetupError):
                return self._keys[_UNSALTED].decrypt(body, place)
        return self._keys[_ORIGINALS].decrypt(body, f"unsalted {place}")

    @property
    def has_originals_under_master_key(self) -> bool:
        return _UNSALTED in self._keys

    def freed_from_master_key(self, action_id: str, fingerprint: str, body: bytes) -> bytes | None:
        """A new body, if it is under the master key. It is as long, so that SQLite moves no row."""
        place = f"{action_id} {fingerprint}"
        try:
            plain = self._keys[_UNSALTED].decrypt(body, place)
        except SetupError:
            return None
        return self._keys[_ORIGINALS].encrypt(plain, f"unsalted {place}")
