import json
from datetime import timedelta

import pytest

from access.actors import SYSTEM
from banks.models import Bank
from reconciliation.categories.operations import correct_category
from reconciliation.categories.queries import Tally, agreement
from reconciliation.models import CategoryRule, Movement
from reconciliation.operations import decisions
from reconciliation.rollout import rollups
from reconciliation.rollout.models import CategoryDay
from reconweb.hooks import account_saved
from sandbox.simulator.ledger import DAY, credit, debit

ADD = "/admin/reconciliation/categoryrule/add/"


@pytest.mark.parametrize("sends", ["sends_mt942", "sends_camt054"])
def test_the_defaults_give_every_entry_a_category_in_either_format(bank, sends):
    if sends == "sends_camt054":
        bank.switch_to("mx")
    fee, exchange = debit("3.00", transaction_code="NCHG"), credit("4.00", transaction_code="NFEX")
    getattr(bank, sends)(credit("1.00"), debit("2.00"), fee, exchange, debit("5.00", reversal=True))

    assert [body["category"] for body in bank.published()] == [
        *("Client Funds", "Client Payment Funds", "Company Funds", "Broker Funds", "Return Funds")
    ]


def test_the_first_rule_that_fits_decides_and_is_named(bank):
    CategoryRule.objects.create(position=2, name="All credits", category="Company Funds", direction="credit")
    CategoryRule.objects.create(position=1, name="Brokers", category="Broker Funds", counterparty="acme; Example Brok")
    CategoryRule.objects.create(position=0, name="Off", category="Return Funds", enabled=False)
    bank.sends_mt942(credit("1.00", counterparty="EXAMPLE BROKING"), credit("2.00", counterparty="Someone"))

    assert list(Movement.objects.order_by("amount").values_list("category", "category_rule")) == [
        ("Broker Funds", "Brokers"),
        ("Company Funds", "All credits"),
    ]


def test_a_rule_that_was_written_for_mt_holds_for_the_names_that_mx_gives(bank):
    names = {"MULLER AG": "Müller AG", "SOEHNE": "Söhne", "Crédit": "CREDIT", "Jäger": "JAEGER"}
    names |= {"SOEREN": "Søren", "AASE": "Åse", "LODZ": "Łódź"}
    for position, written in enumerate(names):
        CategoryRule.objects.create(position=position, name=written, category="Broker Funds", counterparty=written)
    bank.sends_camt054(*(credit(f"{n}.00", counterparty=name) for n, name in enumerate(names.values(), 1)))
    assert list(Movement.objects.order_by("amount").values_list("category_rule", flat=True)) == list(names)


@pytest.mark.parametrize("amended", ["first", "last"])
def test_a_correction_outlives_the_merge_of_two_movements(bank, amended):
    bank.switch_to("paused")
    bank.sends_mt942(credit("50.00", ref="INV-1", on=DAY - timedelta(days=1)))
    bank.sends_camt054(credit("50.00", bank_ref="B9"))
    movement = getattr(Movement.objects.order_by("sequence"), amended)()
    assert Movement.objects.count() == 2
    correct_category(movement_id=movement.pk, category="Broker Funds", actor=SYSTEM, reason="A broker", now=bank.now)

    bank.sends_mt940(credit("50.00", ref="INV-1", bank_ref="B9"))
    bank.switch_to("mt")
    assert [body["category"] for body in bank.published()] == ["Broker Funds"]
    assert Movement.objects.get().corrected_category == "Broker Funds"


def test_a_sent_movement_keeps_its_category(bank):
    bank.sends_mt942(credit("1.00", ref="A"))
    CategoryRule.objects.create(position=1, name="Later", category="Broker Funds")
    bank.sends_camt054(credit("1.00", ref="A"))
    assert Movement.objects.get().category == "Client Funds"


def test_a_rule_is_tried_on_history_before_it_is_saved(bank, client, user):
    bank.sends_mt942(credit("1.00", counterparty="Example Broking"), credit("2.00"))
    client.force_login(user("admin"))
    rule = {"name": "Brokers", "category": "Broker Funds", "position": 1, "enabled": "on", "counterparty": "broking"}

    page = client.post(ADD, rule | {"_try": "1"}).text
    assert "It fits 1, and would change the category of 1" in page
    assert "Example Broking" in page
    assert "errornote" not in page
    assert not CategoryRule.objects.exists()

    disabled = client.post(ADD, rule | {"_try": "1", "enabled": ""}).text
    assert "This rule is not enabled" in disabled and "comes first" not in disabled

    client.post(ADD, rule)
    assert CategoryRule.objects.get().name == "Brokers"


def legacy_entry(bank, ref, category, **more):
    said = {"id": ref, "reference": ref, "account": bank.account.number, "currency": "EUR", "amount": "250.00"}
    return json.dumps(said | {"direction": "credit", "value_date": str(DAY), "category": category} | more).encode()


def test_a_legacy_entry_keeps_its_category_and_parity_shows_how_often_ours_agrees(bank, visit):
    bank.sends(legacy_entry(bank, "A", "CLIENT_FUNDS"), legacy_entry(bank, "B", "Money held for brokers and agents"))
    bank.switch_to("mx")
    bank.sends_camt054(*(credit("250.00", ref=ref) for ref in "ABC"))
    bank.sends(legacy_entry(bank, "C", "Broker Funds"))
    bank.follow_up()

    assert [body["category"] for body in bank.published()] == [
        *("CLIENT_FUNDS", "Money held for brokers and agents", "Client Funds")
    ]
    page = visit("/parity/categories", day_before=DAY).words
    assert "Agreement 33.3%" in page and "Broker Funds Client Funds 1" in page
    assert visit("/movements", labelled="differs").context["listing"].total == 2

    # A change that the follow-up job has not counted yet shows at once, for the bank and for the account too.
    bank.sends(legacy_entry(bank, "D", "Client Funds"))
    other = Bank.objects.create(bic="ELSEGB2LXXX", name="Other Demo Bank")
    for _ in range(2):
        for narrowed in ({}, {"bank": bank.row.pk}, {"account": bank.account.pk}):
            assert "Agreement 50.0%" in visit("/parity/categories", day_before=DAY, **narrowed).words
        assert f"Categories: {bank.account}" in visit("/parity/categories", account=bank.account.pk).words
        assert "No legacy category" in visit("/parity/categories", day_before=DAY, bank=other.pk).words
        bank.follow_up()
    assert sum(CategoryDay.objects.values_list("movements", flat=True)) == 4


def test_a_day_that_the_previous_release_followed_up_is_counted_afresh(bank, monkeypatch):
    bank.sends(legacy_entry(bank, "A", "Client Funds"))
    bank.follow_up()
    monkeypatch.setattr(rollups, "_count_categories", lambda days: None)
    bank.sends(legacy_entry(bank, "B", "Broker Funds"))
    bank.follow_up()
    assert (CategoryDay.objects.count(), agreement(DAY, DAY).total) == (1, Tally(compared=2, agreed=1))


def test_a_correction_leaves_what_was_sent_and_goes_with_what_was_not(bank, visit):
    bank.sends_mt942(credit("1.00", ref="A"))
    bank.sends_camt054(credit("1.00", ref="A"), credit("2.00", ref="B"))
    sent, unsent = (f"{movement.get_absolute_url()}/category" for movement in Movement.objects.order_by("amount"))
    said = {"category": "Broker Funds", "reason": "It is from our broker"}

    assert visit(sent, role="viewer", post=said).status_code == 403
    assert "Choose one of" in visit(sent, post=said | {"category": "Other"}).words
    for url in (sent, unsent):
        visit(url, post=said)
    bank.switch_to("mx")

    assert [body["category"] for body in bank.published()] == ["Client Funds", "Broker Funds"]
    page = visit(sent.removesuffix("/category")).words
    assert "Broker FundsCorrected by a person. It was sent as Client Funds" in page and "It is from our broker" in page


def test_a_rule_reads_every_entry_and_the_dialog_names_what_is_then_sent(bank, visit):
    bank.switch_to("paused")
    bank.sends_mt940(credit("1.00", ref="A"))
    bank.sends_camt053(credit("1.00", ref="A", counterparty="Example Broking"))
    bank.switch_to("mt")
    CategoryRule.objects.create(position=1, name="Brokers", category="Broker Funds", counterparty="broking")
    url = Movement.objects.get().get_absolute_url()

    assert "1.00 EUR as Broker Funds. That cannot be undone" in visit(url).words
    decisions.send(movement_id=Movement.objects.get().pk, actor=SYSTEM, reason="test", now=bank.now)
    assert [(body["source"], body["category"]) for body in bank.published()] == [("mt", "Broker Funds")]


def test_an_earlier_first_day_of_publishing_sends_what_it_now_covers(bank):
    bank.account.publish_from = DAY.replace(day=20)
    bank.account.save()
    bank.sends_mt942(credit("1.00"))
    assert bank.states() == {"excluded": 1}

    bank.account.publish_from = DAY
    bank.account.save()
    account_saved(account=bank.account)
    assert bank.states() == {"queued": 1}
