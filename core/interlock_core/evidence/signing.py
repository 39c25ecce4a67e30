"""Seals a record into its place in a ledger, as spec/integrity.md describes."""

from base64 import b64encode
from hashlib import sha256
from typing import Any

import orjson
from msgspec import Struct
from nacl.bindings import crypto_sign, crypto_sign_BYTES, crypto_sign_seed_keypair

from interlock._shared.jsonio import canonical, fingerprint
from interlock_core.evidence import merkle

CANONICALIZATION = "RFC8785"
HASH_ALG = "sha256"


class Sealed(Struct, frozen=True):
    body: bytes
    record_hash: str
    leaf: bytes


def key_id_of(public_key: bytes) -> str:
    return "ed25519:" + sha256(public_key).hexdigest()[:32]


def statement(ledger: str, position: int, prev_hash: str | None, record_hash: str) -> bytes:
    """What a record's signature covers. No ledger's name has a space, so this is no checkpoint."""
    return f"interlock record v1\n{ledger}\n{position}\n{prev_hash or ''}\n{record_hash}\n".encode()


class Signer:
    def __init__(self, seed: bytes) -> None:
        self.public_key, self._secret = crypto_sign_seed_keypair(seed)
        self.key_id = key_id_of(self.public_key)

    def sign(self, message: bytes) -> bytes:
        return crypto_sign(message, self._secret)[:crypto_sign_BYTES]

    def seal(
        self, record: dict[str, Any], ledger: str, position: int, prev_hash: str | None
    ) -> Sealed:
        """`record` has no null members and no `integrity`."""
        content = canonical(record)
        record_hash = fingerprint(content)
        signed = statement(ledger, position, prev_hash, record_hash)
        signature = self.sign(signed)
        integrity = {
            "canonicalization": CANONICALIZATION,
            "hash_alg": HASH_ALG,
            "ledger": ledger,
            "position": position,
            "prev_hash": prev_hash,
            "record_hash": record_hash,
            "key_id": self.key_id,
            "signature": b64encode(signature).decode(),
        }
        if prev_hash is None:
            del integrity["prev_hash"]
        body = b'%b,"integrity":%b}' % (content[:-1], orjson.dumps(integrity))
        return Sealed(body, record_hash, merkle.leaf_hash(signed + signature))
