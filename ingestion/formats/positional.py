"""What NACHA and Fedwire share: fields at fixed positions in any encoding, and routing numbers.

Both are framed on a *view* of the bytes that has one character a byte: Latin-1, or the EBCDIC page,
which holds the same 256 characters in another order. Only then is each piece decoded.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from ingestion.formats.fields import Warnings
from ingestion.formats.reasons import Reason, Undecodable
from ingestion.formats.text import choose_encoding, to_text

EBCDIC_PAGES = ("cp037", "cp500", "cp1047")
# Stands for each further byte of a character, where widths were counted in bytes. Cleaning removes it.
SPACER = "\0"

_DISPUTED = re.compile(
    b"[%b]"
    % re.escape(bytes(n for n in range(0x40, 0x100) if len({bytes([n]).decode(page) for page in EBCDIC_PAGES}) > 1))
)
# Where the blank and the digits of ASCII land when they are read as EBCDIC.
_ASCII_IN_EBCDIC = re.compile("[\x80-\x9f]")


def view(raw: bytes, *, ebcdic: bool) -> str:
    """The pages disagree on which of two bytes is the line feed, so both are."""
    return raw.decode("cp037").replace("\x85", "\n") if ebcdic else raw.decode("latin_1")


def pick_encoding(pieces: Iterable[bytes], *, ebcdic: bool, configured: str, offset: int, warnings: Warnings) -> str:
    if ebcdic and not configured:
        # No detector can tell the pages apart: they differ only in a few signs, such as ! [ ] and ^.
        if any(_DISPUTED.search(piece) for piece in pieces):
            warnings.add("ENCODING_ASSUMED", "Some signs differ between EBCDIC pages, and were read as cp037")
        return EBCDIC_PAGES[0]
    encoding = choose_encoding(pieces, configured=configured, offset=offset)
    if (b"\xf1A" if ebcdic else b"1A").decode(encoding, "replace")[0] != "1":
        detail = f"The bank's profile says {encoding}, but the file is in {'EBCDIC' if ebcdic else 'an ASCII code'}"
        raise Undecodable(Reason.BAD_ENCODING, detail, offset=offset)
    return encoding


def decode_view(piece: str, encoding: str, *, ebcdic: bool, width: int, offset: int) -> str:
    """The text of a piece of the view. If its bytes, not its characters, fill `width`, it is spaced out to them."""
    if ebcdic and (stray := _ASCII_IN_EBCDIC.search(piece)):
        raise Undecodable(Reason.MIXED_ENCODING, "EBCDIC text is mixed with ASCII", offset=offset + stray.start())
    text = to_text(piece.encode("cp037" if ebcdic else "latin_1"), encoding, offset=offset)
    if len(text) != width == len(piece):
        return "".join(letter.ljust(len(letter.encode(encoding)), SPACER) for letter in text)
    return text


@lru_cache(maxsize=16384)
def is_routing_number(digits: str) -> bool:
    """Whether the last of nine digits is the check digit of the others."""
    return sum(int(digit) * weight for digit, weight in zip(digits, (3, 7, 1) * 3, strict=True)) % 10 == 0
