"""The report for a bank: where its MT and MX disagree, named by its own messages and references."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db.models import Prefetch, Q

from banks.channels import SOURCE_LABELS, SOURCE_OF, Source
from banks.money import from_minor
from ingestion.models import Entry
from reconciliation.models import Link, Movement
from reconciliation.rollout.parity import Parity
from reconciliation.rollout.selection import Selection, field_quality
from reconciliation.rollout.words import BREAKS, FIELD_LABELS, SCOPE_LABELS, Scope

HEADER = (
    *("Reports", "Finding", "Field", "In MT", "In MX", "Account", "Day", "Amount", "Currency", "Direction"),
    *("MT message", "MT bank reference", "MX message", "MX bank reference", "Owner's reference", "UETR"),
)


def report(selection: Selection, now: datetime) -> Iterator[list[Any]]:
    """Both scopes. It leaves out what is still waiting, accepted differences, and everyone's notes."""
    parity = Parity(now)
    rows = Movement.objects.filter(account__bank=selection.bank, day__range=(selection.first, selection.last))
    if selection.account:
        rows = rows.filter(account=selection.account)
    links = Link.objects.filter(repeat=False, entry__status=Entry.Status.BOOKED).order_by("entry")
    rows = rows.select_related("account").prefetch_related(
        Prefetch("links", links.select_related("entry__statement__message"))
    )
    for scope in Scope:
        for quality in field_quality(replace(selection, scope=scope).total):
            if quality.empty_in == "MX":
                lead = [SCOPE_LABELS[scope], "Always empty in MX", quality.label]
                yield [*lead, *[None] * (len(HEADER) - len(lead))]
        # A person's pair is settled here, but the bank still reported the same money in two ways.
        wanted = Q(parity__in=BREAKS) | (Q(hand_pair__isnull=False) & ~Q(parity=""))
        found = parity.annotate(rows, scope).filter(wanted).order_by("day", "account", "sequence")
        for movement in found.iterator(chunk_size=500):
            yield from _lines(movement, scope, parity.accepted.get(movement.account.bank_id, []))


def _lines(movement: Movement, scope: Scope, accepted: list[str]) -> Iterator[list[Any]]:
    entries = {
        SOURCE_OF[link.channel]: link.entry
        for link in reversed(movement.links.all())
        if link.channel in scope.channels(SOURCE_OF[link.channel])
    }
    findings: list[tuple[str, Any, Any, Any]]
    if len(entries) == 1:
        (source,) = entries
        here, there = SOURCE_LABELS[source], SOURCE_LABELS[source.other]
        how = "with another amount, date or split in" if movement.hand_pair_id else "missing from"
        findings = [(f"In {here}, {how} {there}", None, None, None)]
    else:
        findings = [
            ("Differs", FIELD_LABELS[field], getattr(entries[Source.MT], field), getattr(entries[Source.MX], field))
            for field in getattr(movement, f"{scope}_differences").split()
            if field not in accepted
        ]
    money = (from_minor(movement.amount, movement.currency), movement.currency, movement.direction)
    where: list[Any] = []
    for entry in map(entries.get, Source):
        where += (str(entry.statement.message), entry.bank_reference) if entry else (None, None)
    for finding in findings:
        subject = (movement.account.number, movement.day, *money)
        yield [SCOPE_LABELS[scope], *finding, *subject, *where, movement.reference, movement.uetr]
