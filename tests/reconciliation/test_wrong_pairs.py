"""A rule or a person may be wrong, and later files show it."""

from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import pytest

from access import approvals
from access.actors import SYSTEM
from access.errors import Refused
from banks.models import Account
from exceptions.breaks.approvals import request_pairs
from exceptions.breaks.models import Member
from exceptions.models import Case
from reconciliation.matching.operations import activate, ask_to_activate
from reconciliation.matching.proposals import propose_rules, write_rule
from reconciliation.models import MatchingRule, Movement
from reconciliation.operations import corrections, decisions
from reconciliation.queries.history import History
from reconciliation.rollout.rehearsal.cache import Rehearsals
from reconciliation.rules.habits import Habit
from sandbox.simulator.ledger import DAY, credit, debit
from tests.fixtures.story import SendingBank

FEE = {"kind": "fee", "least_fee": 1500, "most_fee": 1500, "currency": "EUR"}


def teach(bank, **says):
    habit = Habit(first="mt", second="mx", **says)
    rule = write_rule(bank=bank.row, account=None, habit=habit, actor=SYSTEM, now=bank.now)
    activate(rule_id=rule.pk, actor=SYSTEM, approver=None, reason="The bank says so", now=bank.now)


@pytest.mark.parametrize("reference", ["SUBSCRIPTION-7", ""])
def test_a_payment_that_a_rule_took_for_a_fee_is_still_sent(bank, reference):
    teach(bank, **FEE)
    payment = debit("15.00", ref=reference)
    bank.sends_mt942(credit("1985.00", ref="INV-1001"))
    bank.sends_camt054(payment, credit("2000.00", ref="INV-1001"), debit("15.00", ref=reference and "CHARGE-1"))
    bank.sends_mt942(payment)
    assert (bank.amounts(), bank.states()) == ([1985, 15], {"queued": 2, "excluded": 2})


@pytest.mark.parametrize("by_rule", [True, False])
def test_payments_that_were_taken_for_the_parts_of_a_batch_are_still_sent(bank, by_rule):
    if by_rule:
        teach(bank, kind="lump", by="amount")
    others = credit("60.00", ref="INV-1002"), credit("40.00", ref="INV-1003")
    bank.sends_mt942(credit("100.00", ref="INV-1001"))
    bank.sends_camt054(*others)
    if not by_rule:
        ids = list(Movement.objects.values_list("pk", flat=True))
        decisions.pair(movement_ids=ids, actor=SYSTEM, reason="It adds up", now=bank.now)
    assert bank.states() == {"queued": 1, "excluded": 2}
    bank.sends_mt942(*others)
    assert bank.amounts() == [100, 60, 40]
    for movement in Movement.objects.all():
        assert "Pair undone by the bank's later report" in [step.title for step in History(movement).steps()]


def test_correcting_a_double_leaves_a_rule_one_reading(bank, actor):
    teach(bank, **FEE)
    for bank_reference in ("BK77001", "BK77002"):
        bank.sends_mt942(credit("1985.00", ref="INV-1001", bank_ref=bank_reference))
    bank.sends_camt054(credit("2000.00", ref="INV-1001"), debit("15.00", ref="INV-1001"))
    double = Movement.objects.get(bank_reference="BK77002")
    corrections.correct(movement_id=double.pk, actor=SYSTEM, approver=actor("approver"), reason="Twice", now=bank.now)
    bank.switch_to("mx")
    assert bank.states() == {"queued": 2, "excluded": 2}


def test_a_rule_that_lifts_the_hold_is_refused_if_the_bank_went_against_it_while_it_waited(db, actor):
    bank = SendingBank(source="mx")

    def day(number, report, notification, statement):
        on = DAY + timedelta(days=number + number // 5 * 2)
        bank.now = datetime.combine(on, time(9), UTC)
        files = {bank.sends_camt052: report, bank.sends_camt054: notification, bank.sends_camt053: statement}
        for sends, amounts in files.items():
            sends(*(credit(Decimal(amount), ref=f"INV-{amount}", on=on) for amount in amounts))

    for n in range(5):
        day(n, [1000 + n], [2000 + n], [1000 + n, 2000 + n])
    [rule] = propose_rules(now=bank.now, banks=[bank.row])
    request = ask_to_activate(rule_id=rule.pk, actor=actor("operator"), reason="Other money", now=bank.now)
    for n in (5, 6):
        day(n, [7000 + n], [3000 + n, 4000], [7000 + n])

    with pytest.raises(Refused, match="pass its trial"):
        approvals.approve(request_id=request.pk, actor=actor("approver"), now=bank.now)
    assert bank.amounts()[10:] == [7005, 7006]
    propose_rules(now=bank.now, banks=[bank.row])
    rule.refresh_from_db()
    assert rule.standing == "Failed its trial"


def test_the_second_part_of_a_batch_of_debits_is_not_proposed_as_a_fee(bank):
    for n in range(5):
        on = DAY + timedelta(days=n)
        bank.now = datetime.combine(on, time(9), UTC)
        parts = {f"RUN-{n}{m}-2026": (900 + 71 * n + 13 * m, 400 + 37 * n + 7 * m) for m in range(3)}
        bank.sends_mt942(*(debit(Decimal(sum(both)), ref=ref, on=on) for ref, both in parts.items()))
        bank.sends_camt054(*(debit(Decimal(one), ref=ref, on=on) for ref, both in parts.items() for one in both))
    assert [rule.says["kind"] for rule in propose_rules(now=bank.now, banks=[bank.row])] == ["lump"]


@pytest.mark.parametrize(("how", "by_rule"), [("blocked", False), ("dismissed", False), ("too early", True)])
def test_money_that_was_set_aside_holds_its_other_form_until_a_channel_lists_both(db, how, by_rule):
    next_day = DAY + timedelta(days=1)
    bank = SendingBank(source="mx", blocked=how == "blocked", publish_from=next_day if how == "too early" else DAY)
    if by_rule:
        teach(bank, **FEE, most_days=1)
    bank.sends_mt942(credit("1985.00", ref="INV-1001"))
    first = Movement.objects.get().pk
    if how == "dismissed":
        decisions.dismiss(movement_id=first, actor=SYSTEM, reason="Posted by hand", now=bank.now)
    Account.objects.update(blocked=False)

    full = credit("2000.00", ref="INV-1001", on=next_day)
    bank.sends_camt054(full, credit("7.00", ref="INV-7", on=next_day), *[debit("15.00", on=next_day)] * by_rule)
    assert bank.amounts() == [7]
    assert decisions.risk_of_sending(Movement.objects.get(amount=2000_00)).movement_ids == [first]
    bank.sends_mt942(full)
    assert 2000 in bank.amounts()


@pytest.mark.parametrize("ending", ["send", "dismiss"])
@pytest.mark.parametrize("switches_back", [False, True])
def test_a_dismissed_line_is_held_again_when_its_side_is_the_one_to_go(bank, visit, ending, switches_back):
    teach(bank, **FEE)
    bank.sends_camt054(credit("800.00", ref="INV-8"), debit("15.00", ref="INV-8"))
    full = Movement.objects.get(amount=800_00)
    decisions.dismiss(movement_id=full.pk, actor=SYSTEM, reason="Only the shadow has it", now=bank.now)
    bank.sends_mt942(credit("785.00", ref="INV-8"))
    net = Movement.objects.get(amount=785_00)
    assert (net.why, bank.amounts()) == ("hold", [])

    bank.switch_to("mx")
    if switches_back:
        bank.switch_to("mt")
    bank.follow_up()
    full.refresh_from_db()
    assert (full.why, bank.amounts()) == ("reopened", [15])
    assert Member.objects.filter(movement_id=full.pk, standing=True).exists()
    assert Case.objects.filter(kind="break", state="open").exists()
    assert "only a part has been sent" in visit(net.get_absolute_url()).words

    getattr(decisions, ending)(movement_id=full.pk, actor=SYSTEM, reason="The back office says so", now=bank.now)
    bank.sends_mt940(credit("785.00", ref="INV-8"))
    assert bank.amounts() == {"send": [15, 800], "dismiss": [15]}[ending]
    assert "held" not in bank.states()


def test_a_switch_does_not_drop_held_money_whose_other_side_is_all_dismissed(bank):
    teach(bank, **FEE)
    bank.sends_camt054(credit("800.00", ref="INV-8"), debit("15.00", ref="INV-8"))
    ids = list(Movement.objects.values_list("pk", flat=True))
    decisions.dismiss_all(movement_ids=ids, actor=SYSTEM, reason="Only the shadow has it", now=bank.now)
    bank.sends_mt942(credit("785.00", ref="INV-8"))
    bank.switch_to("mx")
    assert bank.states() == {"held": 2, "shadow": 1}


def test_whoever_pairs_or_approves_is_told_that_the_other_side_was_dismissed(bank, visit, actor):
    bank.sends_camt054(credit("700.00", ref="INV-7"))
    decisions.dismiss(movement_id=Movement.objects.get().pk, actor=SYSTEM, reason="Posted by hand", now=bank.now)
    bank.sends_mt942(credit("685.00", ref="INV-7"))
    bank.follow_up()
    warning = "was set aside. A person dismissed it (“Posted by hand”)"
    assert warning in visit(Movement.objects.get(amount=685_00).get_absolute_url()).words
    seen = dict(Movement.objects.values_list("pk", "version"))
    assert warning in str(request_pairs(groups=[seen], actor=actor("operator"), reason="A fee", now=bank.now).changes)


def test_the_fee_of_a_corrected_double_says_how_to_close_it(bank, visit, actor):
    bank.sends_mt942(credit("1980.00", ref="A", counterparty="Iris Vale"))
    bank.switch_to("mx")
    bank.sends_camt054(credit("2000.00", ref="B", counterparty="Iris Vale"), debit("20.00"))
    people = {"actor": actor("operator"), "approver": actor("approver", "second"), "now": bank.now}
    for decide in (decisions.send, corrections.correct):
        decide(movement_id=Movement.objects.get(amount=2000_00).pk, reason="A double", **people)
    bank.wait(hours=3)
    bank.follow_up()
    page = visit(Movement.objects.get(amount=20_00).get_absolute_url()).words
    assert "Corrected" in page and "dismiss what is left of the other" in page


def test_a_rehearsal_is_out_of_date_once_the_bank_stops_fitting_a_rule(bank):
    teach(bank, **FEE)
    Rehearsals(bank.now).run(bank.account)
    assert Rehearsals(bank.now).stored(bank.account, today_too=False)[1]
    MatchingRule.objects.update(misfit={"count": 3})
    assert Rehearsals(bank.now).stored(bank.account, today_too=False) == (None, False)
