"""Writes back what the rules changed: movements, links, publications and their outbox rows, all or none."""

from collections.abc import Collection, Container, Iterator, Sequence
from datetime import datetime
from itertools import product
from operator import itemgetter
from typing import Any

from more_itertools import chunked, map_reduce

from access import audit
from access.actors import SYSTEM
from banks.channels import Source
from banks.models import Account
from database import bulk
from ingestion.searching import searchable
from outbox.models import Destination, OutboxMessage
from reconciliation import marks
from reconciliation.journal.writing import Sent, write_on_commit
from reconciliation.messages import events
from reconciliation.messages.bodies import bank_account_entry
from reconciliation.messages.particulars import searched_texts
from reconciliation.models import FormerMovement, HandPair, Link, Movement, Publication
from reconciliation.rules import clues, comparing, hold, values
from reconciliation.rules.categories import AnyRule, category_columns
from reconciliation.rules.evidence import firm_entries
from reconciliation.rules.ledger import WAITING_ON_OTHERS, Ledger
from reconciliation.rules.pairing import rule_of
from reconciliation.store import crowds, footprints
from reconciliation.store.books import Books
from reconciliation.store.load import IDS_PER_QUERY, LINK_COLUMNS, Row, category_rules

_WOKEN_AT_ONCE = 2000
_stored_link = itemgetter(*LINK_COLUMNS)
_TEXT_COLUMNS = ("reference", "bank_reference", "uetr", "counterparty", "remittance")


def save(
    books: Books, *, now: datetime, sent_by: dict[str, str] | None = None, journalled: dict[str, Sent] | None = None
) -> None:
    """`sent_by` names the person behind each movement that the rules did not send.

    `journalled` has what the archive knows of those that were first sent before a restore.
    """
    changed = _store(books, now, sent_by or {}, journalled or {})
    for ids in chunked(_waiting_for(changed, books), _WOKEN_AT_ONCE):
        woken = Books(books.accounts.values(), movements=Movement.objects.filter(pk__in=ids), terms=books.terms)
        for key, movements in map_reduce(woken.chosen, woken.snapshot.account_of).items():
            woken.ledgers[key].reconsider(movements)
        _store(woken, now, {}, {})


def _waiting_for(changed: Collection[str], books: Books) -> list[str]:
    """The held movements that were not loaded, and that wait for one of these."""
    if not changed:
        return []
    waiting = Movement.objects.filter(account__in=books.accounts, waits_for__gt="", why__in=WAITING_ON_OTHERS)
    holders = set(waiting.values_list("waits_for", flat=True).distinct()).intersection(changed)
    ids = waiting.filter(waits_for__in=holders).order_by("sequence").values_list("pk", flat=True)
    return [key for key in ids if key not in books.snapshot.rows and key not in changed]


def _store(books: Books, now: datetime, sent_by: dict[str, str], journalled: dict[str, Sent]) -> set[str]:
    """Returns the ids of the movements that changed, if any of them was stored before."""
    snapshot, rules = books.snapshot, category_rules()
    _store_rule_pairs(books, now)
    rows: dict[str, Row] = {}
    links: dict[int, Row] = {}
    news: list[Row] = []
    gone = [key for key, row in snapshot.rows.items() if key not in books.ledgers[row["account_id"]].movements]
    corrections = {
        row["sequence"]: row["corrected_category"] for key in gone if (row := snapshot.rows[key])["corrected_category"]
    }
    for key, ledger in books.ledgers.items():
        for movement in ledger.changed.values():
            old = snapshot.rows.get(movement.id)
            inherited = _inherited_category(movement, old, corrections)
            row = _row(movement, books.accounts[key], ledger, (old or {}) | inherited, rules) | inherited
            index = _index_columns(movement, ledger)
            index |= crowds.keep_mark(row | index, old)
            if old is None or _differs(row, old) or movement.corrected != bool(old["fix"]):
                rows[movement.id] = row | index | {"version": old["version"] + 1 if old else 1}
                news += filter(None, (row, old))
            elif _differs(index, old):
                rows[movement.id] = row | index | {"version": old["version"]}
            for link in _links(movement):
                if snapshot.links.get(link["entry_id"]) != _stored_link(link):
                    links[link["entry_id"]] = link

    _write(Movement, rows, stored=snapshot.rows)
    _move_unloaded_repeats(books)
    _write(Link, links, stored=snapshot.links)
    for ids in chunked(gone, IDS_PER_QUERY):
        Movement.objects.filter(pk__in=ids).delete()
        former = (FormerMovement(id=key, entry_id=snapshot.rows[key]["sequence"]) for key in ids)
        FormerMovement.objects.bulk_create(former, ignore_conflicts=True)
    for footprint, indexed in books.outsiders.newly_indexed.items():
        for ids in chunked(indexed, IDS_PER_QUERY):
            Movement.objects.filter(pk__in=ids).update(**footprints.columns(footprint))
    crowds.index(books.outside_index, written=rows.values())
    _publish(books, rows, now, sent_by, journalled)
    _audit_disproved_pairs(books, now)

    news += (snapshot.rows[key] for key in gone)
    marks.mark_blocks({(row["account_id"], row["day"], row["sequence"] // marks.BLOCK) for row in news})
    return {*rows, *gone} if gone or not snapshot.rows.keys().isdisjoint(rows) else set()


def _inherited_category(movement: values.Movement, old: Row | None, corrections: dict[int, str]) -> Row:
    """A person's correction outlives a merge. `corrections` are those of the merged movements, by their first entry."""
    if corrections and not (old and old["corrected_category"]):
        for link in movement.links:
            if category := corrections.get(link.entry.id):
                return {"corrected_category": category}
    return {}


def _differs(row: Row, old: Row) -> bool:
    return any(old[column] != value for column, value in row.items())


def _store_rule_pairs(books: Books, now: datetime) -> None:
    """Gives the pairs that matching rules have just made their ids."""
    new = {
        (key, movement.hand_pair): ledger.neighbours.partners(movement)
        for key, ledger in books.ledgers.items()
        for movement in ledger.changed.values()
        if movement.hand_pair and movement.hand_pair < 0
    }
    pairs = bulk.create(HandPair(by="", at=now, reason="", rule_id=members[0].rule) for members in new.values())
    for pair, members in zip(pairs, new.values(), strict=True):
        for movement in members:
            movement.hand_pair = pair.pk


def _audit_disproved_pairs(books: Books, now: datetime) -> None:
    reason = "One channel has listed a line of each side, so the two sides were not the same money as they stood."
    ids = (key for ledger in books.ledgers.values() for key in ledger.disproved)
    for some in chunked(ids, IDS_PER_QUERY):
        for movement in Movement.objects.filter(pk__in=some):
            audit.record("movement.pair_undone", subject=movement, actor=SYSTEM, at=now, reason=reason)


def _index_columns(movement: values.Movement, ledger: Ledger) -> Row:
    """These serve only to find it. No page shows them, so they leave its version alone."""
    return {
        **footprints.columns(ledger.neighbours.footprints[movement.id]),
        "waits_for": movement.waits_for,
        "clues": clues.stored([link.entry for link in movement.links]),
        "clues_version": clues.VERSION,
    }


def _move_unloaded_repeats(books: Books) -> None:
    """A repeat goes wherever the line that it repeats goes."""
    snapshot = books.snapshot
    moved = {
        (old, entry.channel, entry.status): movement.id
        for ledger in books.ledgers.values()
        for movement in ledger.changed.values()
        for entry in (link.entry for link in movement.links)
        if entry.id in snapshot.links and (old := snapshot.links[entry.id][0]) != movement.id
    }
    for ids in chunked({old for old, _, _ in moved} if snapshot.repeats_from else (), IDS_PER_QUERY):
        repeats = Link.objects.filter(movement__in=ids, repeat=True, entry__lt=snapshot.repeats_from)
        rows = repeats.values_list("pk", "movement", "channel", "entry__status")
        for home, some in map_reduce(rows, lambda row: moved.get(row[1:]), itemgetter(0)).items():
            if home:
                Link.objects.filter(pk__in=some).update(movement=home)


def _row(movement: values.Movement, account: Account, ledger: Ledger, stored: Row, rules: Sequence[AnyRule]) -> Row:
    lead = movement.lead
    entries = (lead, *movement.witnesses)
    row = {
        "id": movement.id,
        "sequence": movement.sequence,
        "account_id": account.pk,
        "amount": lead.amount,
        "currency": account.currency,
        "direction": lead.direction,
        "reversal": lead.reversal,
        "value_date": lead.valued,
        "day": movement.day,
        **category_columns(movement, account.pk, rules, stored),
        "decision": movement.decision,
        "why": movement.why,
        "sent_from": lead.source if movement.published else "",
        "open_from": hold.open_from(movement) or "",
        "first_seen_at": min(link.entry.statement.received_at for link in movement.links),
        "dismissed": movement.dismissed,
        "pinned": movement.pinned,
        "hand_pair_id": movement.hand_pair,
        "matching_rule_id": movement.rule,
    }
    for column in _TEXT_COLUMNS:
        # MX has whole what MT cuts short.
        row[column] = max((getattr(entry, column) for entry in entries), key=len)
    row["searchable"] = searchable(text for link in movement.links for text in searched_texts(link.entry))
    for scope, intraday in (("intraday", True), ("statement", False)):
        sides = comparing.sides(movement, intraday=intraday)
        row[f"{scope}_differences"] = " ".join(_differences(movement, intraday, ledger.terms))
        for source, entry in zip(Source, sides, strict=True):
            row[f"{source}_{scope}_at"] = entry.statement.received_at if entry else None
    return row


def _differences(movement: values.Movement, intraday: bool, terms: values.Terms) -> list[str]:
    """Where a source has two channels, the one that agrees best with the other source speaks for it."""
    sides = ([e for e in movement.booked if e.intraday == intraday and e.source is source] for source in Source)
    return min((comparing.differences(mt, mx, terms.habits) for mt, mx in product(*sides)), key=len, default=[])


def _links(movement: values.Movement) -> Iterator[Row]:
    for link in movement.links:
        for entry, rule in ((link.entry, rule_of(link.entry, movement)), *link.repeats):
            yield {
                "entry_id": entry.id,
                "movement_id": movement.id,
                "channel": entry.channel,
                "rule": rule,
                "repeat": entry is not link.entry,
                "seen_at": entry.seen_at,
                "lookalikes": link.lookalikes if entry is link.entry else None,
                "withdrawn": link.withdrawn and entry is link.entry,
            }


def _write(model: type[Movement | Link], rows: dict[Any, Row], *, stored: Container[Any]) -> None:
    bulk.insert(model, [row for key, row in rows.items() if key not in stored])
    bulk.insert(model, [row for key, row in rows.items() if key in stored], replace=True)


def _publish(
    books: Books, rows: dict[str, Row], now: datetime, sent_by: dict[str, str], journalled: dict[str, Sent]
) -> None:
    messages, publications = [], []
    for key, ledger in books.ledgers.items():
        account = books.accounts[key]
        for movement in ledger.published:
            if earlier := journalled.get(movement.id):
                body, at, by = earlier["body"], datetime.fromisoformat(earlier["at"]), earlier["by"]
            else:
                body, at, by = _body(movement, account, rows), now, sent_by.get(movement.id, "")
            messages.append(
                bulk.new(
                    OutboxMessage,
                    destination=Destination.BACK_OFFICE,
                    key=movement.id,
                    group=account.number,
                    body=body,
                    created_at=at,
                )
            )
            publications.append(
                {
                    "movement_id": movement.id,
                    "entry_id": movement.lead.id,
                    "at": at,
                    "by": by,
                    "journalled": bool(earlier),
                }
            )
    if messages:
        messages = bulk.create(messages)
        ids = ({"outbox_message_id": message.pk} for message in messages)
        bulk.insert(Publication, [row | more for row, more in zip(publications, ids, strict=True)])
        events.queue_movements(messages, now)
        write_on_commit([message.key for message in messages if message.key not in journalled], now=now)


def _body(movement: values.Movement, account: Account, rows: dict[str, Row]) -> str:
    category, twins = rows[movement.id]["category"], firm_entries(movement)[1:]
    return bank_account_entry(
        movement_id=movement.id, entry=movement.lead, account=account, category=category, twins=twins
    )
