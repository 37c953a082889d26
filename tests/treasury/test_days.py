"""One account, day by day."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import openpyxl
import pytest
from django.core.management import CommandError, call_command

from access.errors import Refused, Stale
from exceptions.models import Case
from outbox.jobs import send_email
from sandbox.simulator.ledger import DAY, credit, debit
from treasury import refreshing, signing
from treasury.models import DayTotals, Finding, ProofPage, SignOff
from treasury.reports import ageing, cash, day_totals, periods
from treasury.reports.catalogue import REPORTS
from treasury.reports.question import Question
from treasury.store import load

TUESDAY, WEDNESDAY = DAY + timedelta(days=1), DAY + timedelta(days=2)


def codes(bank):
    return sorted(Finding.objects.standing(bank.now).values_list("code", flat=True))


def position(bank, day):
    [row] = cash.positions(Question(day=day, now=bank.now))
    return row


def test_a_missing_statement_sends_one_email_and_one_more_when_it_comes(bank, books, mailbox):
    books(DAY)
    bank.now = datetime(2026, 3, 4, 7, 59, tzinfo=UTC)
    bank.follow_up()
    assert codes(bank) == []

    for _ in range(3):
        bank.wait(hours=1)
        bank.follow_up()
    assert codes(bank) == ["MISSING_STATEMENT"] and position(bank, WEDNESDAY).marks == ["stale"]
    assert ageing.late_files(Question(day=WEDNESDAY, now=bank.now))[0].missing == 1

    books(TUESDAY)
    bank.follow_up()
    send_email(now=bank.now)
    assert [message["Subject"] for message in mailbox.messages] == [
        "Demo Bank: 1 statement missing",
        "Demo Bank: statements are arriving again",
    ]
    assert codes(bank) == [] and Case.objects.get(kind="finding").state == "resolved"
    [late] = ageing.late_files(Question(day=WEDNESDAY, now=bank.now))
    assert (late.received, late.late, late.missing) == (2, 1, 0) and late.worst > timedelta(hours=2)

    # The same from the statements themselves, and where the previous release stored the days.
    assert ageing.late_files(Question(day=WEDNESDAY, now=bank.now, bank=bank.row)) == [late]
    assert DayTotals.objects.update(arrivals=None) == 2
    assert ageing.late_files(Question(day=WEDNESDAY, now=bank.now)) == [late]
    day_totals.keep(bank.now)
    assert DayTotals.objects.filter(arrivals__isnull=False).count() == 2
    assert ageing.late_files(Question(day=WEDNESDAY, now=bank.now, currency="USD")) == []


def test_a_corrected_statement_supersedes_the_earlier_one_and_both_stay(bank, books, visit):
    books(DAY, credit("5.00"), closing="999")
    assert codes(bank) == ["BALANCE_MISMATCH"] and position(bank, DAY).marks == ["not proved"]
    url = Finding.objects.get(code="BALANCE_MISMATCH").get_absolute_url()
    assert "894.00 EUR" in visit(url).words

    books(DAY, credit("5.00"))
    assert codes(bank) == [] and position(bank, DAY).balance == 10500
    assert list(ProofPage.objects.order_by("pk").values_list("superseded", flat=True)) == [True, False]
    assert "no longer wrong" in visit(url).words
    assert "Superseded" in visit(f"/statements/{bank.account.pk}/{DAY}").words


def test_the_yearly_reset_is_no_gap_and_a_skipped_number_is(bank, books):
    bank.account.publish_from = date(2026, 12, 31)
    bank.account.save()
    books(date(2026, 12, 31), number=253)
    books(date(2027, 1, 4), number=1)
    assert codes(bank) == []
    books(date(2027, 1, 5), number=3)
    assert codes(bank) == ["SEQUENCE_GAP"]
    assert Finding.objects.get(code="SEQUENCE_GAP").detail == "Statement 3 follows statement 1 of 2027-01-04."


def test_treasury_publishes_what_was_booked_but_never_advised(bank, books, visit):
    advised, silent = credit("5.00", bank_ref="A"), credit("7.00", bank_ref="B")
    bank.sends_mt942(advised)
    books(DAY, advised, silent)
    finding = Finding.objects.get(code="NOT_ADVISED")
    assert "Publish it" in visit(finding.get_absolute_url(), role="treasury").words

    visit(f"/movements/{finding.movement_id}/send", role="treasury", post={"version": 1, "reason": "Checked"})
    bank.follow_up()
    assert bank.amounts() == [5, 7]
    assert Case.objects.get(kind="finding", key=finding.key).state == "resolved"


def test_a_statement_is_not_read_back_entry_by_entry_where_no_advice_is_owed(bank, books):
    def loaded():
        terms = load.terms_of([bank.account])[bank.account.pk, "mt"]
        return load.items_of({bank.account.pk: terms}, "mt", (TUESDAY, TUESDAY), [])[bank.account.pk]

    books(TUESDAY, credit("5.00", on=TUESDAY), credit("7.00", on=TUESDAY))
    assert loaded() == []

    bank.sends_mt942(credit("1.00"))
    refreshing.refresh(now=bank.now)
    assert sorted(item.amount for item in loaded()) == [500, 700]


def test_the_command_needs_no_worker_to_know_when_reports_began(bank, capfd):
    bank.sends_mt942(credit("5.00", bank_ref="A"))
    bank.sends_mt940(credit("5.00", bank_ref="A"), credit("7.00", bank_ref="B"))
    call_command("report", "statements", "--date", str(DAY))
    assert "NOT_ADVISED" in capfd.readouterr().out


def test_a_dormant_account_owes_no_statement_until_money_moves(bank, books, visit):
    books(DAY)
    bank.wait(days=7)
    visit(f"/statements/{bank.account.pk}/quiet", role="treasury", post={"quiet": "yes", "reason": "Dormant"})
    bank.follow_up()
    assert codes(bank) == []

    bank.sends_mt942(credit("1.00", on=WEDNESDAY))
    bank.follow_up()
    assert codes(bank) == ["MISSING_STATEMENT"]


def test_pending_stays_apart_and_an_overdraft_is_marked(bank, books):
    books(DAY)
    payment = debit("130.00", on=TUESDAY, bank_ref="A")
    bank.sends_mt942(payment)
    bank.sends_camt054(replace(payment, amount=Decimal("131.00")), credit("9.00", on=TUESDAY, status="pending"))

    row = position(bank, TUESDAY)
    assert (row.booked, row.intraday, row.pending, row.balance, row.marks) == (10000, -13000, 900, -3000, ["overdrawn"])


def test_the_roll_forward_by_value_date_moves_a_back_valued_entry_and_calls_it_out(bank, books):
    books(DAY)
    books(TUESDAY, debit("2.00", on=TUESDAY))
    books(WEDNESDAY, credit("30.00", on=WEDNESDAY, value_date=DAY), opening="98")

    def rolled(basis, first, last):
        [roll] = periods.roll_forward(Question(since=first, day=last, basis=basis, now=bank.now))
        return roll.opening, roll.credits, roll.debits, roll.closing, roll.unexplained, roll.back_valued

    assert rolled("booking", DAY, TUESDAY) == (10000, 0, 200, 9800, 0, 1)
    assert rolled("value", DAY, TUESDAY) == (10000, 3000, 200, 12800, 0, 1)
    assert rolled("value", TUESDAY, WEDNESDAY) == (13000, 0, 200, 12800, 0, 1)
    assert [entry.amount for entry in periods.back_valued(Question(day=TUESDAY, now=bank.now))] == [3000]
    month = Question(day=WEDNESDAY, now=bank.now)
    assert [row.balance for row in periods.balances(month)] == [10000, 9800, 12800]

    # The stored totals follow a corrected statement, and days that are not stored are added up instead.
    books(TUESDAY, debit("5.00", on=TUESDAY), opening="100")
    for stored in (3, 1):
        assert DayTotals.objects.count() == stored
        assert (day_totals.balances(month), day_totals.flows(month)) == (periods.balances(month), periods.flows(month))
        day_totals.forget(TUESDAY)


def test_a_second_person_signs_what_was_prepared_and_it_stays_frozen(bank, books, actor, visit):
    first, second = actor("treasury"), actor("treasury", "second")
    books(DAY, closing="999")
    prepared = signing.prepare(day=DAY, note="Asked the bank", actor=first, now=bank.now)
    with pytest.raises(Refused, match="second person"):
        signing.sign(day=DAY, digest=prepared.digest, actor=first, now=bank.now)
    signing.sign(day=DAY, digest=prepared.digest, actor=second, now=bank.now)

    books(DAY)
    with pytest.raises(Refused, match="has been signed"):
        signing.prepare(day=DAY, note="", actor=first, now=bank.now)
    signed = SignOff.objects.get()
    assert (signed.positions[0]["balance"], len(signed.open_items), signed.signed_by) == (99900, 1, "second")
    assert "has changed the figures of 1 account" in visit(f"/sign-off/{DAY}").words


def test_a_day_is_not_signed_once_its_figures_have_changed_nor_before_it_ends(bank, books, actor):
    books(DAY, closing="999")
    prepared = signing.prepare(day=DAY, note="Asked the bank", actor=actor("treasury"), now=bank.now)
    books(DAY)
    with pytest.raises(Stale, match="balance has changed"):
        signing.sign(day=DAY, digest=prepared.digest, actor=actor("treasury", "second"), now=bank.now)
    with pytest.raises(Refused, match="has ended"):
        signing.prepare(day=TUESDAY, note="", actor=actor("treasury"), now=bank.now)


def test_the_morning_summary_goes_once_a_day_to_those_who_asked(bank, books, settings, mailbox):
    settings.RECON_TREASURY_EMAIL = ["treasury@example.com"]
    books(DAY)
    for _ in range(6):
        bank.wait(hours=1)
        bank.follow_up()
    send_email(now=bank.now)

    [mail] = mailbox.messages
    assert (mail["To"], mail["Subject"]) == ("treasury@example.com", "Cash position, 2026-03-03")
    assert "100.00 EUR" in mail.get_body(["plain"]).get_content()


def test_every_report_is_a_page_and_exports_with_real_cells(bank, books, actor, visit, tmp_path):
    books(DAY)
    books(TUESDAY, credit("30.00", on=TUESDAY, value_date=DAY, counterparty="x"), closing="130")
    bank.sends_camt054(credit("1.00", on=TUESDAY))
    bank.sends_mt942(credit("2.00", on=TUESDAY))
    bank.row.name = "=HYPERLINK(1)"
    bank.row.save()
    bank.wait(hours=3)
    bank.follow_up()
    digest = signing.prepare(day=TUESDAY, note="Known", actor=actor("treasury"), now=bank.now).digest
    signing.sign(day=TUESDAY, digest=digest, actor=actor("treasury", "second"), now=bank.now)
    books(TUESDAY, credit("30.00", on=TUESDAY, value_date=DAY, counterparty="x"), opening="90")

    sheets = {}
    for name in REPORTS:
        day = str(WEDNESDAY if name == "aged-breaks" else TUESDAY)
        page = visit(f"/reports/{name}", day=day)
        assert page.context["listing"].total, name
        for column in page.context["listing"].table.columns:
            assert visit(f"/reports/{name}", day=day, sort=f"-{column.name}").status_code == 200
        from_page = b"".join(page.client.get(f"/reports/{name}", {"day": day, "export": "csv"}).streaming_content)
        call_command("report", name, "--date", day, "--output", str(tmp_path / "report.csv"))
        assert from_page.removeprefix(b"\xef\xbb\xbf") == (tmp_path / "report.csv").read_bytes()
        assert b",=" not in from_page
        call_command("report", name, "--date", day, "--output", str(tmp_path / "report.xlsx"))
        sheets[name] = list(openpyxl.load_workbook(tmp_path / "report.xlsx").active.iter_rows())

    cells = {head.value: cell for head, cell in zip(*sheets["cash-position"], strict=True)}
    assert (cells["balance"].value, cells["statement"].value.date()) == (120, TUESDAY)
    assert (cells["bank"].value, cells["bank"].data_type) == ("=HYPERLINK(1)", "s")


def test_the_command_says_what_is_wrong(db, tmp_path):
    with pytest.raises(CommandError, match="has not been signed off"):
        call_command("report", "signed-items", "--date", "2026-03-02")
    with pytest.raises(CommandError, match="ends after it starts"):
        call_command("report", "flows", "--date", "2026-03-02", "--from", "2026-03-03")
    with pytest.raises(CommandError, match="No such file"):
        call_command("report", "flows", "--date", "2026-03-02", "--output", str(tmp_path / "no" / "file.csv"))
