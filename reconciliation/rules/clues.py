"""Which stored movements are worth loading, where an account has thousands of one amount.

Two entries can pair, or one repeat the other, only if one seeks a clue that the other offers. A clue that is shared
by chance only loads a movement that the rules then pass over. Stored clues outlive a release: never change their form.
"""

from collections.abc import Collection, Iterable
from zlib import crc32

from reconciliation.rules.evidence import reference_clues
from reconciliation.rules.values import Entry


def offered(entries: Collection[Entry]) -> set[str]:
    found = _clues(entries, cut="cut", long="long", always="day", if_unnamed="unnamed")
    return found | _replayed(entry for entry in entries if entry.statement.replayed_at)


def sought(entries: Collection[Entry]) -> set[str]:
    return _clues(entries, cut="long", long="cut", always="unnamed", if_unnamed="day") | _replayed(entries)


def seek_all(entries: Iterable[Entry]) -> bool:
    """The bank may have sent a replayed entry's money again, with nothing in common but the amount."""
    return any(entry.statement.replayed_at for entry in entries)


def _replayed(entries: Iterable[Entry]) -> set[str]:
    return {_short(f"{entry.amount}replayed") for entry in entries}


def _clues(entries: Iterable[Entry], *, cut: str, long: str, always: str, if_unnamed: str) -> set[str]:
    """The value date alone ties two entries only where one of them has no owner's reference."""
    found = set()
    for entry in entries:
        dated = [(kind, entry.valued) for kind in ([always] if entry.reference else [always, if_unnamed])]
        found |= {f"{entry.amount}{kind}{text}" for kind, text in (*dated, *reference_clues(entry, cut, long))}
    return set(map(_short, found))


def _short(clue: str) -> str:
    return f"{crc32(clue.encode()):x}"
