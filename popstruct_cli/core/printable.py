"""Users' text made safe to show."""

import re

UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\udc80-\udcff\ufffe\uffff]")
"""Control characters but tab and newline, bytes that were not UTF-8, and the two characters that XML forbids."""


def printable(text: str) -> str:
    """The text with those characters spelled out, so that it cannot drive a terminal or break a page."""
    return UNPRINTABLE.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", text)
