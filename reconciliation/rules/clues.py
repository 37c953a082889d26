"""Which stored movements are worth loading, where an account has thousands of one amount.

Two entries can pair, or one repeat the other, only if one seeks a clue that the other offers. A clue that is shared
by chance only loads a movement that the rules then pass over. Stored clues outlive a release: never change their form.
"""

import re
from collections.abc import Callable, Collection, Iterable
from zlib import crc32

from reconciliation.rules.evidence import all_references, references_offered, references_sought, text_clues
from reconciliation.rules.values import Entry

# Raise it when movements offer a new kind of clue. One stored with another version is always loaded.
# Change `INDEXED_MARK` with it, or those in the clue index would be found by their old clues alone.
VERSION = 2
_MARK = f"v{VERSION}"
_CLUE = re.compile(r" ([0-9a-f]+)")


def offered(entries: Collection[Entry]) -> set[str]:
    found = _hashed(entries, _offered_by) | _lines(entries)
    return found | _replayed(entry for entry in entries if entry.statement.replayed_at)


def sought(entries: Collection[Entry]) -> set[str]:
    return _hashed(entries, _sought_by) | _lines(entries) | _replayed(entries)


def sought_by_reference(entries: Iterable[Entry]) -> set[str]:
    return _hashed(entries, lambda entry: references_sought(entry.identifiers))


def stored(entries: Collection[Entry]) -> str:
    return " ".join([_MARK, *sorted(offered(entries))])


def are_current(text: str, version: int) -> bool:
    """Release 1.0 may write its own clues over ours, and leaves the version as it was. So the text has it too."""
    return version == VERSION and text.startswith(f"{_MARK} ")


def in_stored(text: str, version: int) -> list[str]:
    """The clues themselves, or none where they are not current."""
    return _CLUE.findall(text) if are_current(text, version) else []


def seek_all(entries: Iterable[Entry]) -> bool:
    """The bank may have sent a replayed entry's money again, with nothing in common but the amount."""
    return any(entry.statement.replayed_at for entry in entries)


def _replayed(entries: Iterable[Entry]) -> set[str]:
    return {_short(f"{entry.amount}replayed") for entry in entries}


def _hashed(entries: Iterable[Entry], clues_of: Callable[[Entry], Iterable[tuple[str, object]]]) -> set[str]:
    return {_short(f"{entry.amount}{kind}{text}") for entry in entries for kind, text in clues_of(entry)}


def _offered_by(entry: Entry) -> list[tuple[str, object]]:
    """The value date alone ties two entries only where one of them has no owner's reference, and so is "unnamed"."""
    kinds = ["day"] if entry.reference else ["day", "unnamed"]
    return [*((kind, entry.valued) for kind in kinds), *references_offered(all_references(entry))]


def _sought_by(entry: Entry) -> list[tuple[str, object]]:
    kinds = ["unnamed"] if entry.reference else ["unnamed", "day"]
    return [*((kind, entry.valued) for kind in kinds), *references_sought(all_references(entry))]


def _lines(entries: Iterable[Entry]) -> set[str]:
    """These find a line by its text among thousands, and one without a reference whose value date has moved."""
    found: set[str] = set()
    for entry in entries:
        said = [*text_clues(entry), *(("whole", reference) for reference in entry.line_references)]
        if not entry.reference:
            said += (("listed", f"{entry.channel}{day}") for day in (entry.day, entry.statement.date))
        found |= {f"{entry.amount}{kind}{text}" for kind, text in said}
    return set(map(_short, found))


def _short(clue: str) -> str:
    return f"{crc32(clue.encode()):x}"
