"""An original ends in a salt, so that its fingerprint cannot be confirmed by guessing.

The salt is white space, which leaves JSON the same value: a line feed, then 128 random bits, each
as a space or a tab.
"""

import os
import re

_BITS = 128
_AS_WHITE_SPACE = bytes.maketrans(b"01", b" \t")
_AS_DIGITS = bytes.maketrans(b" \t", b"01")
_SALT = re.compile(rb"\n[ \t]{%d}" % _BITS)


def new_salt() -> bytes:
    return salt_of(os.urandom(_BITS // 8))


def salt_of(bits: bytes) -> bytes:
    return bits and f"\n{int.from_bytes(bits):0{_BITS}b}".encode().translate(_AS_WHITE_SPACE)


def bits_of(salt: bytes) -> bytes:
    """The salt as the store keeps it, in an eighth of the room."""
    return salt and int(salt[1:].translate(_AS_DIGITS), 2).to_bytes(_BITS // 8)


def without_salt(original: bytes) -> bytes:
    """For showing an exported original. One that 0.1.0 kept has no salt."""
    start = len(original) - _BITS - 1
    return original[:start] if start >= 0 and _SALT.fullmatch(original, start) else original
