"""The clue index is only a quicker way to find movements: with it and without it, every result is the same."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import transaction
from django.db.models import F, Value
from django.db.models.functions import Replace

from reconciliation.models import CLUES_INDEXED, INDEXED_MARK, IndexedClue, Movement
from reconciliation.operations import entries
from reconciliation.rules import clues
from reconciliation.store import crowds, related
from sandbox.simulator import mt, mx
from sandbox.simulator.ledger import DAY, Account, credit
from tests.fixtures.story import SendingBank


@pytest.fixture
def small_limits(monkeypatch):
    """So that a few dozen movements are a crowd, fill pages, and are more than a report wants."""
    monkeypatch.setattr(related, "ENOUGH_CANDIDATES", 2)
    monkeypatch.setattr(crowds, "CROWD", 4)
    monkeypatch.setattr(crowds, "_CLUES_PER_QUERY", 7)
    monkeypatch.setattr(crowds, "_ROWS_PER_QUERY", 9)


def subscription(chance, number):
    booked = DAY + timedelta(days=chance.choice([0, 0, 0, 1, 40]))
    payment = credit(chance.choice(["9.99", "9.99", "5.00"]), on=booked, counterparty=chance.choice(["", "Ada Quill"]))
    return replace(
        payment,
        reference=chance.choice(["", "", f"SUB{number}"]),
        bank_reference=chance.choice(["", f"B{number}X"]),
        value_date=chance.choice([booked, booked, DAY]),
    )


def crowded_days(seed):
    """What was sent, and which entries make up each movement."""
    chance = random.Random(seed)
    bank = SendingBank(intraday=chance.choice(["incremental", "cumulative"]))
    payments = [subscription(chance, number) for number in range(40)]
    for _ in range(14):
        day = chance.choice(payments).booking_date
        that_day = [payment for payment in payments if payment.booking_date == day]
        write = chance.choice([mt.mt942, mt.mt942, mx.camt054, mx.camt052, mt.mt940, mx.camt053])
        listed = that_day if write in (mt.mt940, mx.camt053) else chance.sample(that_day, min(len(that_day), 5))
        bank.sends(bank.writes(write, listed, day=day))
        if chance.random() < 0.15:
            bank.switch_to("mx" if bank.account.source == "mt" else "mt")
        if chance.random() < 0.15:
            # The release before the index takes the mark off what it saves, and leaves the index as it is.
            some = list(Movement.objects.order_by("pk").values_list("pk", flat=True))[::3]
            Movement.objects.filter(pk__in=some).update(clues=Replace(F("clues"), Value(INDEXED_MARK)))
    assert bank.states()
    return bank.published(), sorted(Movement.objects.values_list("id", "why", "version", "links__entry__key"))


@pytest.mark.parametrize("seed", range(6))
def test_the_index_finds_what_reading_every_clue_finds(db, small_limits, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(entries, "ENTRIES_PER_BATCH", 6)
        monkeypatch.setattr(entries, "_MOST_OF_ONE_AMOUNT", 6)
    found, of = [], related.Relatives.of
    monkeypatch.setattr(related.Relatives, "of", lambda *arguments: found.append(of(*arguments)) or found[-1])

    def outcome():
        found.clear()
        with transaction.atomic():
            result = crowded_days(seed), [sorted(ids) for ids in found], IndexedClue.objects.exists()
            transaction.set_rollback(True)
        return result

    *with_index, indexed = outcome()
    monkeypatch.setattr(crowds, "CROWD", 10**6)
    assert indexed
    assert outcome() == (*with_index, False)


def test_a_crowd_goes_into_the_index_and_stays_there_while_reports_only_repeat_it(db, small_limits):
    bank = SendingBank(intraday="cumulative")
    crowd = [credit("9.99", bank_ref=f"B{number}X") for number in range(5)]
    bank.sends_mt942(*crowd, credit("70.00"))
    assert set(Movement.objects.filter(CLUES_INDEXED).values_list("amount", flat=True)) == {999}
    rows = set(IndexedClue.objects.values_list())

    bank.sends_mt942(*crowd, credit("70.00"), credit("80.00"))
    assert set(IndexedClue.objects.values_list()) == rows
    assert Movement.objects.filter(CLUES_INDEXED).count() == 5
    assert len(bank.published()) == 7


def test_one_accounts_crowd_does_not_hide_the_twin_at_another(db, small_limits):
    quiet, busy = SendingBank(), SendingBank(Account(number="10000002"))
    quiet.sends_mt942(credit("9.99"))
    busy.sends_mt942(*[credit("9.99")] * 9)
    busy.sends(*(bank.writes(mx.camt054, [credit("9.99")]) for bank in (quiet, busy)))
    assert [movement.sources for movement in quiet.account.movements.all()] == [["mt", "mx"]]


def test_a_new_version_of_the_clues_comes_with_a_new_mark():
    assert (clues.VERSION, INDEXED_MARK) == (2, " indexed")
