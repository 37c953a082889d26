"""The clue index, which keeps matching quick where an account has a crowd of movements of one amount.

Other movements are few enough to have all their clues read, and stay out of it. A movement is in the index while its
clues end in a mark. Any release that writes new clues thus takes it out, and the rows that it leaves count for nothing.

Under each clue, the movements that have one date and are listed by the same channels lie on one "shelf". Matching wants
the newest few from each shelf, so that a thousand paired movements do not hide one that still lacks its twin.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date

from django.db.models import F, OuterRef, Subquery, Value
from django.db.models.functions import Concat
from more_itertools import chunked

from banks.models import Account
from database import bulk
from reconciliation.models import INDEXED_MARK, IndexedClue, Movement
from reconciliation.rules import clues
from reconciliation.store.load import Row

# So many movements of one account and amount, near some day and outside the index, are put into it.
CROWD = 200
_MOVEMENTS_AT_ONCE = 1000
_CLUES_PER_QUERY = 300
_ROWS_PER_QUERY = 600
_CLUES_PER_ACCOUNT = 1 << 32
_SHELVES_PER_DAY = 1 << 16


def _number(account: int, clue: str) -> int:
    return account * _CLUES_PER_ACCOUNT + int(clue, 16)


def _shelf(day: date, listed_by: int = 0) -> int:
    # A mask of -1, which stands for every channel, goes last.
    return day.toordinal() * _SHELVES_PER_DAY + listed_by % _SHELVES_PER_DAY


def keep_mark(columns: Row, old: Row | None) -> Row:
    """A movement stays in the index while all that the index holds of it is the same."""
    held = ("sequence", "day", "value_date", "listed_by")
    marked = columns["clues"] + INDEXED_MARK
    unchanged = old and old["clues"] == marked and all(old[name] == columns[name] for name in held)
    return {"clues": marked} if unchanged else {}


def index(read: Mapping[str, tuple[int, int]], *, written: Iterable[Row]) -> None:
    """Indexes any crowd among these movements. `read` has the account and amount of each, by its id."""
    unmarked = (row for row in written if not row["clues"].endswith(INDEXED_MARK))
    outside = {**read, **{row["id"]: (row["account_id"], row["amount"]) for row in unmarked}}
    sizes = Counter(outside.values())
    for some in chunked((key for key, alike in outside.items() if sizes[alike] >= CROWD), _MOVEMENTS_AT_ONCE):
        stored = Movement.objects.filter(pk__in=some)
        columns = ("pk", "account", "sequence", "day", "value_date", "listed_by", "clues", "clues_version")
        rows = [
            {"movement_id": key, "clue": _number(account, clue), "shelf": shelf, "sequence": sequence}
            for key, account, sequence, day, value_date, mask, text, version in stored.values_list(*columns)
            if not text.endswith(INDEXED_MARK)
            for shelf in {_shelf(day, mask), _shelf(value_date, mask)}
            for clue in clues.in_stored(text, version)
        ]
        keys = {row["movement_id"] for row in rows}
        IndexedClue.objects.filter(movement__in=keys).delete()
        bulk.insert(IndexedClue, rows)
        Movement.objects.filter(pk__in=keys).update(clues=Concat(F("clues"), Value(INDEXED_MARK)))


def accounts_with_crowds(accounts: Collection[int]) -> list[int]:
    start = OuterRef("pk") * _CLUES_PER_ACCOUNT
    first = Subquery(IndexedClue.objects.filter(clue__gte=start).order_by("clue").values("clue")[:1])
    found = Account.objects.filter(pk__in=accounts).values_list("pk", first)
    return [account for account, clue in found if clue is not None and clue // _CLUES_PER_ACCOUNT == account]


def offer(account: int, wanted: Mapping[str, int], days: tuple[date, date], take: Callable[[list[str]], int]) -> None:
    """Gives `take` the movements with these clues and days: on each shelf, the newest until it has as many as wanted.

    `take` says how many of them were of use. Joining them here instead would leave the speed to the database's guesses.
    """
    shelves = _shelf(days[0]), _shelf(days[1], -1)
    rows = IndexedClue.objects.filter(shelf__range=shelves)
    counts, few = {_number(account, clue): count for clue, count in wanted.items()}, set[str]()
    for chunk in chunked(sorted(counts), _CLUES_PER_QUERY):
        while chunk:
            page = list(rows.filter(clue__in=chunk).order_by("clue").values_list("clue", "movement")[:_ROWS_PER_QUERY])
            # A full page ends inside one clue's rows, of which there may be any number.
            cut = page[-1][0] if len(page) == _ROWS_PER_QUERY else None
            few.update(key for clue, key in page if clue != cut)
            if cut is None:
                break
            _offer_newest(cut, shelves, counts[cut], take)
            chunk = chunk[chunk.index(cut) + 1 :]
    take(list(few))


def _offer_newest(clue: int, shelves: tuple[int, int], count: int, take: Callable[[list[str]], int]) -> None:
    rows = IndexedClue.objects.filter(clue=clue)
    in_order = rows.order_by("shelf").values_list("shelf", flat=True)
    while shelf := in_order.filter(shelf__range=shelves).first():
        shelves = shelf + 1, shelves[1]
        newest = rows.filter(shelf=shelf).order_by("-sequence").values_list("movement", flat=True)
        start, stop, lacking = 0, count, count
        while page := list(newest[start:stop]):
            lacking -= take(page)
            if lacking <= 0 or len(page) < stop - start:
                break
            start, stop = stop, 2 * stop
