"""NACHA (ACH) files, streamed. Each entry is a `Payment`, and each file one `Message`.

Reads every standard entry class, with IAT, ADV, CTX, returns and notifications of change; any line end or none;
trimmed blanks; UTF-8, cp1252, Latin-1 and EBCDIC. `direction` is the receiver's, and `reference` the trace number.

A bad entry is refused alone, with its addenda, where the batch control still proves the rest. A batch that can't
be proved is refused whole. So is a file that is cut short, or whose file control is wrong.
"""

from ingestion.formats.nacha.file import decode

__all__ = ["decode"]
