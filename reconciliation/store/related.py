"""Queries that name the stored movements worth loading. Each reads an index, and takes a few from any crowd."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from itertools import islice, product
from typing import NamedTuple

from django.db.models import F, Q, QuerySet
from more_itertools import chunked, map_reduce

from banks.channels import STATEMENT_CHANNELS
from ingestion.models import Statement
from reconciliation.models import CLUES_INDEXED, INDEXED_MARK, Link, Movement, account_key
from reconciliation.rules import clues, values
from reconciliation.rules.doubt import replaces
from reconciliation.rules.evidence import MT_REFERENCE_LENGTH, stem
from reconciliation.rules.habits import Habit, Kind
from reconciliation.rules.hold import ENOUGH_SHARERS, SET_ASIDE
from reconciliation.rules.pairing import ENOUGH_CANDIDATES
from reconciliation.rules.readings import amounts_sought
from reconciliation.rules.words import Decision
from reconciliation.store import crowds
from reconciliation.store.footprints import channels_in, masks_where
from reconciliation.store.load import IDS_PER_QUERY, statement_values

# Five business days over a holiday, and a displaced entry's second look.
MARGIN = 14


def _spans(days: Collection[date], margin: int = MARGIN) -> list[tuple[date, date]]:
    """One for each cluster of days, so that a back-valued entry does not load the months between."""
    spans: list[tuple[date, date]] = []
    reach = timedelta(days=margin)
    for day in sorted(days):
        day = min(max(day, date.min + reach), date.max - reach)
        first = spans.pop()[0] if spans and day - reach <= spans[-1][1] else day - reach
        spans.append((first, day + reach))
    return spans if len(spans) <= 20 else [(spans[0][0], spans[-1][1])]


def near(column: str, days: Collection[date], margin: int = MARGIN) -> Q:
    return Q(*((f"{column}__range", span) for span in _spans(days, margin)), _connector=Q.OR)


def dated_near(rows: QuerySet[Movement], days: Collection[date], margin: int = MARGIN) -> list[QuerySet[Movement]]:
    """Two queries, as each date has an index of its own."""
    booked = near("day", days, margin)
    return [rows.filter(booked), rows.filter(near("value_date", days, margin)).exclude(booked)]


def days_of(entries: Iterable[values.Entry]) -> set[date]:
    return {day for entry in entries for day in (entry.valued, entry.day)}


class _Equal(NamedTuple):
    sequence: int
    id: str
    account: int
    amount: int
    listed_by: int
    # One with none that are current is always loaded.
    clues: list[str]
    indexed: bool


def _equals(querysets: Iterable[QuerySet[Movement]]) -> dict[str, _Equal]:
    return {
        key: _Equal(sequence, key, account, amount, mask, clues.in_stored(text, version), text.endswith(INDEXED_MARK))
        for rows in querysets
        for sequence, key, account, amount, mask, text, version in rows.values_list(
            *_Equal._fields[:-1], "clues_version"
        )
    }


class Relatives:
    """Equal amounts that could pair with some entries, or be repeated by them."""

    def __init__(self, rows: QuerySet[Movement], entries: Sequence[values.Entry], leave_out: Q | None = None) -> None:
        self._days, self._leave_out = days_of(entries), leave_out or Q()
        self._equal = rows.filter(amount__in={entry.amount for entry in entries}).exclude(self._leave_out)
        booked, valued = dated_near(self._equal.filter(~CLUES_INDEXED), self._days)
        # The further condition changes nothing, but lets the database use a small index.
        self._left = _equals([booked, valued.filter(~Q(value_date=F("day")))])
        self.outside_index = {key: (row.account, row.amount) for key, row in self._left.items() if row.clues}
        self._indexed_accounts = crowds.accounts_with_crowds({entry.statement.account_id for entry in entries})
        self._found: set[str] = set()
        self._sought: dict[int, set[str]] = defaultdict(set)

    def of(self, entries: Sequence[values.Entry]) -> list[str]:
        """Each is named once. Of a crowd under one clue: one for each new entry that seeks it, and some to spare.

        A later call is for the entries of those that were found, and takes only the spare ones from a crowd.
        """
        if not self._left and not self._indexed_accounts:
            return []
        wanted, everything = self._wanted(entries), clues.seek_all(entries)
        self._add_from_index(wanted, everything)
        # By account, and by the channels that list a movement: how many more each clue needs.
        needs: dict[tuple[int, int], dict[str, int]] = {}
        found = []
        for row in sorted(self._left.values(), reverse=True):
            if (kind := (row.account, row.listed_by)) not in needs:
                needs[kind] = wanted[row.account].copy()
            need = needs[kind]
            if row.clues and not everything and need.keys().isdisjoint(row.clues):
                continue
            found.append(row.id)
            del self._left[row.id]
            for clue in need.keys() & row.clues:
                need[clue] -= 1
                if not need[clue]:
                    del need[clue]
        self._found.update(found)
        return found

    def _wanted(self, entries: Sequence[values.Entry]) -> dict[int, dict[str, int]]:
        """By account: how many movements to take for each clue that has not been sought before."""
        wanted: dict[int, dict[str, int]] = defaultdict(dict)
        for account, own in map_reduce(entries, lambda entry: entry.statement.account_id or 0).items():
            sought = self._sought[account]
            seekers = Counter(clue for entry in own for clue in clues.sought([entry]) if clue not in sought)
            wanted[account] = {clue: ENOUGH_CANDIDATES + (0 if sought else count) for clue, count in seekers.items()}
            sought.update(seekers)
        return wanted

    def _add_from_index(self, wanted: Mapping[int, Mapping[str, int]], everything: bool) -> None:
        if everything and self._indexed_accounts:
            equals = _equals(dated_near(self._equal, self._days))
            self._left |= {key: row for key, row in equals.items() if key not in self._found}
            return
        for account, days in product(self._indexed_accounts, _spans(self._days)):
            crowds.offer(account, wanted[account], days, self._take)

    def _take(self, ids: list[str]) -> int:
        """Counts those that the index names rightly, and that are still to be found."""
        new = (key for key in ids if key not in self._left and key not in self._found)
        by_id = (Movement.objects.filter(pk__in=some).exclude(self._leave_out) for some in chunked(new, IDS_PER_QUERY))
        self._left |= {key: row for key, row in _equals(by_id).items() if row.indexed}
        return sum(key in self._left and self._left[key].indexed for key in ids)


def on_replaced_statements(statements: Iterable[values.Origin]) -> list[str]:
    """The movements of earlier versions of these statements, which may have lost their line."""
    ours = [statement for statement in statements if statement.channel in STATEMENT_CHANNELS]
    keys = {(statement.account_id, statement.channel, statement.date): statement for statement in ours}
    if not keys:
        return []
    accounts, channels, days = map(set, zip(*keys, strict=True))
    rows = Statement.objects.filter(account__in=accounts, channel__in=channels, date__in=days, reconciled=True)
    earlier = statement_values(
        row[0] for row in rows.values_list("pk", "account", "channel", "date") if row[1:] in keys
    )
    replaced = [
        old.id
        for old in earlier.values()
        if any(new.account_id == old.account_id and replaces(new, old) for new in ours)
    ]
    return list(Link.objects.filter(entry__statement__in=replaced).values_list("movement", flat=True))


def lookalikes(movements: Iterable[values.Movement], known: set[int]) -> Iterator[str]:
    """Adds to `known`, and does not ask for those again."""
    keys = {link.lookalikes for movement in movements for link in movement.links if link.lookalikes} - known
    known |= keys
    for chunk in chunked(keys, IDS_PER_QUERY):
        yield from Link.objects.filter(lookalikes__in=chunk, lookalikes__isnull=False).values_list(
            "movement", flat=True
        )


class _Sharer(NamedTuple):
    id: str
    account: int
    amount: int
    listed_by: int
    decision: str
    open_from: str
    why: str


def sharers(entries: Sequence[values.Entry], holding_masks: Mapping[int, Collection[int]]) -> Iterator[str]:
    """Movements of any date that share a reference with these entries, where that could hold or put in doubt."""
    amounts: dict[str, set[int]] = defaultdict(set)
    for entry in entries:
        for spelling in {spelling for reference in entry.identifiers for spelling in _spellings(reference)}:
            amounts[f"{entry.statement.account_id}:{spelling}"].add(entry.amount)
    uetrs = {spelling for entry in entries if entry.uetr for spelling in (entry.uetr.lower(), entry.uetr.upper())}
    ours = Movement.objects.filter(account__in=holding_masks)
    any_amount = {entry.amount for entry in entries}
    searches = {
        "reference": (Movement.objects.annotate(key=account_key("reference")), "key", amounts),
        "bank_reference": (Movement.objects.annotate(key=account_key("bank_reference")), "key", amounts),
        "uetr": (ours.exclude(uetr=""), "uetr", uetrs),
    }
    for field, (rows, column, keys) in searches.items():
        for _, found in _few_of_each(rows, column, keys):
            # On other amounts a bank reference is reused. On an equal one, it or a UETR may show a repeat.
            tells = field == "bank_reference" or (field == "uetr" and any(row.amount in any_amount for row in found))
            if tells or any(_could_hold(row, holding_masks[row.account]) for row in found):
                yield from (row.id for row in found)


def _could_hold(row: _Sharer, masks: Collection[int]) -> bool:
    maybe_by_chance = bool(row.open_from) and len(channels_in(row.listed_by)) > 1
    if row.decision == Decision.PUBLISHED:
        return row.listed_by in masks or maybe_by_chance
    return row.why in SET_ASIDE and row.listed_by in masks


def _spellings(reference: str) -> set[str]:
    """As `account_key` has it, whole and as MT would have cut it. SQLite raises the case of ASCII letters alone."""
    forms = {reference[:35]}
    if len(reference) > MT_REFERENCE_LENGTH:
        forms |= {reference[:MT_REFERENCE_LENGTH].rstrip(), f"{reference[: MT_REFERENCE_LENGTH - 1]}+"}
    return {spelling for form in forms for spelling in (form.upper(), form.encode().upper().decode())}


def _few_of_each(rows: QuerySet[Movement], column: str, keys: Iterable[str]) -> Iterator[tuple[str, list[_Sharer]]]:
    """A reference that is on a million movements costs no more than one that is on ten."""
    for chunk in chunked(keys, IDS_PER_QUERY):
        while chunk:
            limit, found = ENOUGH_SHARERS * len(chunk), defaultdict(list)
            for key, *row in rows.filter(**{f"{column}__in": chunk}).values_list(column, *_Sharer._fields)[:limit]:
                found[key].append(_Sharer(*row))
            cut_short = sum(map(len, found.values())) == limit
            done = {key: some for key, some in found.items() if not cut_short or len(some) >= ENOUGH_SHARERS}
            yield from ((key, some[:ENOUGH_SHARERS]) for key, some in done.items())
            chunk = [key for key in chunk if key not in done] if cut_short else []


def with_whole_reference(sent: QuerySet[Movement], entries: Sequence[values.Entry]) -> Iterator[str]:
    """Equal sent amounts of any date with a long reference that these entries have cut short."""
    cut = [entry for entry in entries if any(map(stem, entry.identifiers))]
    if cut:
        sought = clues.sought_by_reference(cut)
        rows = sent.filter(amount__in={entry.amount for entry in cut}).values_list("pk", "clues")
        found = (key for key, offered in rows.iterator() if not sought.isdisjoint(offered.split()))
        yield from islice(found, ENOUGH_SHARERS * len(cut))


def one_sided(habit: Habit, accounts: Collection[int], entries: Sequence[values.Entry]) -> Iterator[str]:
    """The movements that a rule could pair with these entries, and their rivals."""
    rows = Movement.objects.filter(account__in=accounts, decision__in=list(Decision))
    if habit.kind is Kind.SAME:
        rows = rows.filter(amount__in={entry.amount for entry in entries})
    sides: list[dict[int, list[tuple[int, str]]]] = [defaultdict(list), defaultdict(list)]
    for number, side in enumerate(sides):
        for entry in entries:
            if entry.channel in habit.sides[number]:
                side[entry.statement.account_id].append((entry.signed, ""))
        masks = masks_where(lambda channels, number=number: habit.side_of(channels) == number)  # type: ignore[misc]
        for dated in dated_near(rows.filter(listed_by__in=masks), days_of(entries)):
            for account, amount, direction, key in dated.values_list("account", "amount", "direction", "pk"):
                side[account].append((amount if direction == "credit" else -amount, key))
        rows = rows.filter(account__in=list(side))
    for account, seconds in sides[1].items():
        if firsts := sides[0].get(account):
            yield from filter(None, _within_reach(habit, firsts, sorted(seconds)))


def _within_reach(habit: Habit, firsts: list[tuple[int, str]], seconds: list[tuple[int, str]]) -> Iterator[str]:
    if habit.kind is Kind.LUMP:
        yield from (key for _, key in (*firsts, *seconds))
        return
    spans = set()
    for amount, key in firsts:
        least, most = amounts_sought(habit, amount)
        start, stop = bisect_left(seconds, (least,)), bisect_left(seconds, (most + 1,))
        if start < stop:
            spans.add((start, stop))
            yield key
    if spans and habit.kind is Kind.FEE:
        spans.add((bisect_left(seconds, (-habit.most_fee,)), bisect_left(seconds, (1 - habit.least_fee,))))
    reached = 0
    for start, stop in sorted(spans):
        yield from (key for _, key in seconds[max(start, reached) : stop])
        reached = max(reached, stop)
