"""Opens accounts' ledgers from the database. Whoever will save them holds the accounts' locks first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Abs
from more_itertools import map_reduce

from banks.models import Account
from reconciliation.models import Movement
from reconciliation.rules import values
from reconciliation.rules.by_hand import MOST_SHOWN
from reconciliation.rules.habits import PAIRING
from reconciliation.rules.ledger import WAITING_ON_OTHERS, Ledger
from reconciliation.store import footprints, related
from reconciliation.store.load import Snapshot, terms_by_account


def lock_account(account_id: int) -> Account:
    """The one lock that reconciling, switching and every decision by a person take."""
    return lockable_accounts().get(pk=account_id)


def lockable_accounts(*, skip_locked: bool = False) -> QuerySet[Account]:
    # `no_key` lets other transactions go on inserting rows that refer to the account.
    return Account.objects.select_related("bank").select_for_update(of=["self"], no_key=True, skip_locked=skip_locked)


class Books:
    """Loads only what can bear on the work: what could pair with it, repeat it or hold it.

    The work is new `entries`, or stored `movements`. With `by_hand`, any of their entries might be sent.
    """

    def __init__(
        self,
        accounts: Iterable[Account],
        *,
        entries: Iterable[values.Entry] = (),
        statements: Iterable[values.Origin] = (),
        movements: QuerySet[Movement] | None = None,
        pages: Mapping[tuple[str, int | None], int] | None = None,
        leave_out: Q | None = None,
        by_hand: bool = False,
        repeats_from: int = 0,
        terms: Mapping[int, values.Terms] | None = None,
    ) -> None:
        self.accounts = {account.pk: account for account in accounts}
        self.terms = terms or terms_by_account(self.accounts.values())
        self.snapshot = snapshot = Snapshot(repeats_from=repeats_from)
        self.outsiders = footprints.Outsiders()
        # The account and amount of each movement whose clues had to be read, as it is not in the clue index.
        self.outside_index: dict[str, tuple[int, int]] = {}
        self._ours = Movement.objects.filter(account__in=self.accounts)
        self._by_hand = by_hand
        # Every entry that this work could come to send.
        self._sendable: list[values.Entry] = []

        self.chosen = snapshot.load(movements) if movements is not None else []
        # Release 1.0 does not say what a held movement waits for.
        waiting = snapshot.load(self._ours.filter(why__in=WAITING_ON_OTHERS, waits_for=""))
        snapshot.load_ids(related.on_replaced_statements(statements))
        new = list(entries)
        self._load_relatives([*new, *_entries(self.chosen if by_hand else ())], leave_out or Q())
        self._load_for_rules([*new, *_entries(self.chosen), *_entries(self._pairs_at_risk(new))])
        self._load_neighbours(new)
        self._find_outsiders()

        by_account = defaultdict(list)
        for movement in sorted(snapshot.movements.values(), key=lambda movement: (movement.sequence, movement.id)):
            by_account[snapshot.account_of(movement)].append(movement)
        self.ledgers = {
            key: Ledger(self.terms[key], by_account[key], pages, self.outsiders.by_account[key].values())
            for key in self.accounts
        }
        for key, ledger in self.ledgers.items():
            ledger.find_doubts(filter(self._is_from_first_release, by_account[key]))
        for movement in waiting:
            self.ledgers[snapshot.account_of(movement)].touch([movement])

    def _is_from_first_release(self, movement: values.Movement) -> bool:
        return not movement.published and self.snapshot.rows[movement.id]["listed_by"] == footprints.NOT_INDEXED

    def _load_relatives(self, entries: list[values.Entry], leave_out: Q) -> None:
        """Those that could pair with these entries or be repeated by them, and so on from the ones found."""
        if entries:
            relatives = related.Relatives(self._ours, entries, leave_out)
            self.outside_index |= relatives.outside_index
            while entries:
                entries = _entries(self.snapshot.load_ids(relatives.of(entries)))

    def _pairs_at_risk(self, new: list[values.Entry]) -> list[values.Movement]:
        """A rule's pairs that a new line could disprove. The rule then needs the lines that it passed over."""
        habits = {habit.id: habit for terms in self.terms.values() for habit in terms.habits}
        if not habits:
            return []
        channels = map_reduce(new, lambda entry: entry.signed, lambda entry: entry.channel, frozenset)
        at_risk = [
            one
            for one in self.snapshot.movements.values()
            if one.hand_pair
            and (habit := habits.get(one.rule or 0))
            and habit.side_of(one.listed_by | channels.get(one.lead.signed, frozenset())) is None
        ]
        self.snapshot.load_partners(at_risk)
        pairs = {one.hand_pair for one in at_risk}
        return [one for one in self.snapshot.movements.values() if one.hand_pair in pairs]

    def _load_for_rules(self, entries: list[values.Entry]) -> None:
        by_rule = defaultdict(list)
        for entry in entries:
            for habit in self.terms[entry.statement.account_id].habits:
                if habit.kind in PAIRING and habit.side_of(frozenset([entry.channel])) is not None:
                    by_rule[habit].append(entry)
        for habit, own in by_rule.items():
            self.snapshot.load_ids(related.one_sided(habit, {entry.statement.account_id for entry in own}, own))

    def _load_neighbours(self, new: list[values.Entry]) -> None:
        """Until each loaded movement has its partners, its lookalikes, and all that shares an identifier with it."""
        snapshot, seen = self.snapshot, 0
        families: set[int] = set()
        while (fresh := list(snapshot.movements.values())[seen:]) or new:
            seen += len(fresh)
            snapshot.load_partners(fresh)
            snapshot.load_ids(related.lookalikes(fresh, families))
            self._load_relatives(_entries(filter(self._is_from_first_release, fresh)), Q())
            sendable = [*filter(self._sends, new), *self._might_send(fresh)]
            self._sendable += sendable
            if masks := self._holding_masks(sendable):
                snapshot.load_ids(related.sharers(sendable, masks))
                snapshot.load_ids(related.with_whole_reference(self._sent(masks), sendable))
            new = []

    def _sends(self, entry: values.Entry) -> bool:
        terms = self.terms[entry.statement.account_id]
        return entry.booked and entry.source is terms.source and terms.sends(entry.channel)

    def _might_send(self, movements: Sequence[values.Movement]) -> Iterator[values.Entry]:
        """The twin in a sent movement counts too: better evidence may take it out again."""
        for movement in movements:
            any_entry = not movement.published and (self._by_hand or movement.hand_pair)
            for entry in movement.booked:
                if entry is not movement.published and (any_entry or self._sends(entry)):
                    yield entry

    def _holding_masks(self, entries: Sequence[values.Entry]) -> dict[int, list[int]]:
        """By account: the values of `listed_by` that leave a sent movement able to hold one of these."""
        witnesses = defaultdict(set)
        for account, channel in {(entry.statement.account_id, entry.channel) for entry in entries}:
            witnesses[account].add(self.terms[account].with_separate(frozenset([channel])))
        return {account: footprints.masks_lacking(frozenset(sets)) for account, sets in witnesses.items()}

    def _sent(self, masks: dict[int, list[int]]) -> QuerySet[Movement]:
        accounts = defaultdict(list)
        for account, own in masks.items():
            accounts[tuple(own)].append(account)
        alike = (footprints.sent_in(keys, list(own)) for own, keys in accounts.items())
        return Movement.objects.filter(Q(*alike, _connector=Q.OR))

    def _find_outsiders(self) -> None:
        if not self._sendable:
            return
        masks, days = self._holding_masks(self._sendable), related.days_of(self._sendable)
        calendars = {self.terms[account].calendar for account in masks}
        margin = max(calendar.reach(day) for calendar in calendars for day in days)
        if self._by_hand and len(self.chosen) == 1:
            # An approver is shown the nearest amounts, so those are loaded whole.
            difference = Abs(F("amount") - self.chosen[0].lead.amount)
            for sent in related.dated_near(self._sent(masks), days, margin):
                closest = sent.order_by(difference, "pk").values_list("pk", flat=True)[:MOST_SHOWN]
                self.snapshot.load_partners([one for one in self.snapshot.load_ids(closest) if one.hand_pair])
        rows = self.snapshot.rows.values()
        loaded = [
            row["id"] for row in rows if row["sent_from"] and row["listed_by"] in masks.get(row["account_id"], ())
        ]
        near = related.dated_near(self._sent(masks).exclude(pk__in=loaded), days, margin)
        self.outsiders.find(near, {entry.amount for entry in self._sendable})


def _entries(movements: Iterable[values.Movement]) -> list[values.Entry]:
    return [link.entry for movement in movements for link in movement.links]
