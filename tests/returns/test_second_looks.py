"""Requests that come again with more to say, and money that is not there to be returned."""

from dataclasses import replace
from decimal import Decimal

import pytest

from access.errors import Refused
from access.models import ApprovalRequest
from exceptions.models import Case
from exceptions.recalls import operations
from exceptions.recalls.models import Recall
from exceptions.returns.operations import approve
from reconciliation.models import Movement
from reconciliation.operations import corrections
from sandbox.simulator import mx
from sandbox.simulator.ledger import credit, debit
from tests.returns.helpers import OTHER_UETR, PAYMENT, UETR, ask, credited, emails

REQUEST = """<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.056.001.08"><FIToFIPmtCxlReq>
<Assgnmt><Id>{id}</Id><Assgnr><Agt><FinInstnId><BICFI>DEMOGB2LXXX</BICFI></FinInstnId></Agt></Assgnr>
<Assgne><Agt><FinInstnId><BICFI>RECOGB2LXXX</BICFI></FinInstnId></Agt></Assgne>
<CreDtTm>2026-03-02T09:00:00Z</CreDtTm></Assgnmt><Undrlyg><TxInf>{case}<OrgnlUETR>{uetr}</OrgnlUETR>
<OrgnlIntrBkSttlmAmt Ccy="EUR">{amount}</OrgnlIntrBkSttlmAmt>
<CxlRsnInf><Rsn><Cd>CUST</Cd></Rsn><AddtlInf>{text}</AddtlInf></CxlRsnInf></TxInf></Undrlyg></FIToFIPmtCxlReq></Document>"""
RESOLUTION = f"""<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.029.001.09"><RsltnOfInvstgtn>
<Assgnmt><Id>Q</Id><Assgnr><Pty/></Assgnr><Assgne><Pty/></Assgne><CreDtTm>2026-03-02T09:00:00Z</CreDtTm></Assgnmt>
<Sts><Conf>PDCR</Conf></Sts><CxlDtls><TxInfAndSts><OrgnlUETR>{UETR}</OrgnlUETR>
<CxlStsRsnInf><AddtlInf>Freeze it</AddtlInf></CxlStsRsnInf></TxInfAndSts></CxlDtls></RsltnOfInvstgtn></Document>"""
CASE = "<Case><Id>C1</Id><Cretr><Pty/></Cretr></Case>"


def asks(bank, message_id, amount="100.00", text="Sent in error", case=CASE):
    bank.sends(REQUEST.format(id=message_id, case=case, uetr=UETR, amount=amount, text=text).encode())
    bank.follow_up()
    return Recall.objects.order_by("received_at").last()


def reject(bank, recall, actor):
    said = {"status": "RJCR", "reason_code": "CUST", "send": False, "answers_seen": recall.answers.count()}
    operations.answer(recall_id=recall.pk, actor=actor("operator"), now=bank.now, **said)


def test_a_repeat_that_says_something_new_reaches_a_person(bank, actor):
    movement = credited(bank)
    reject(bank, asks(bank, "A1"), actor)
    assert (asks(bank, "A2").state, len(emails("recall/"))) == ("rejected", 1)

    recall = asks(bank, "A3", text="We have a court order")
    assert (recall.state, Case.objects.get(kind="recall", state="open").urgency) == ("open", Case.Urgency.URGENT)
    assert "We have a court order" in emails("recall/")[1]["text"]

    movement.refresh_from_db()
    credit_seen = {"movement_id": movement.pk, "version": movement.version}
    operations.accept(recall_id=recall.pk, actor=actor("operator"), now=bank.now, **credit_seen)
    asks(bank, "A4", amount="40.00", text="We have a court order")
    assert "It now asks for 40.00 EUR, not 100.00 EUR" in emails("recall/")[2]["text"]
    assert "the return is for 100.00 EUR: 60.00 EUR more" in str(ApprovalRequest.objects.waiting().get().changes)

    bank.sends(RESOLUTION.encode())
    bank.follow_up()
    assert Case.objects.get(kind="inbox").urgency == Case.Urgency.URGENT


def test_two_requests_are_not_one_because_neither_has_a_case_id(bank, actor):
    first = asks(bank, "A1", case="")
    reject(bank, first, actor)
    assert asks(bank, "A2", case="") != first


def test_a_recall_that_is_quarantined_is_urgent_and_always_emailed(bank):
    for message_id in ("A1", "A2"):
        asks(bank, message_id, amount="100,00")
    assert [case.urgency for case in Case.objects.filter(kind="quarantine")] == [Case.Urgency.URGENT] * 2
    assert len(emails("quarantine/recall/")) == 2


def test_money_that_went_back_through_the_banks_portal_does_not_go_again_unseen(bank, visit):
    movement = credited(bank)
    bank.sends_camt054(debit("250.00", uetr=UETR, bank_ref="D1", return_reason="FOCR"))

    words = visit(asks(bank, "A1").get_absolute_url()).words
    assert "may have gone back already" in words and "None of it has been returned" not in words
    assert ask(bank, movement).status == "requested"


def test_only_the_listed_part_of_a_batch_that_lists_one_can_go_back(bank):
    parts = (replace(PAYMENT, amount=Decimal(100)), credit("200.00"))
    report = bank.writes(mx.camt054, [credit("300.00", parts=parts)], envelope="datapdu")
    bank.sends(report[: report.rindex(b"<TxDtls>")] + report[report.rindex(b"</TxDtls>") + len(b"</TxDtls>") :])

    assert ask(bank, Movement.objects.get(), uetr=UETR).amount == 10000
    with pytest.raises(Refused, match="nothing is left"):
        ask(bank, Movement.objects.get(), uetr=UETR, amount=Decimal(200))


def test_a_payment_that_went_back_alone_cannot_go_again_as_a_part_of_its_batch(bank):
    bank.sends_camt053(credit("300.00", bank_ref="BATCH", parts=(PAYMENT, credit("50.00", uetr=OTHER_UETR))))
    ask(bank, credited(bank), amount=Decimal(30))
    with pytest.raises(Refused, match=r"220\.00 EUR is left"):
        ask(bank, Movement.objects.get(bank_reference="BATCH"), uetr=UETR, amount=Decimal(250))


def test_the_api_needs_approval_where_a_twin_or_a_reversal_may_have_taken_the_money_back(bank):
    ask(bank, credited(bank))
    netted, reversed_later = (
        credit("235.00", ref=PAYMENT.reference, bank_ref="M1"),
        credit("9.00", ref="R", bank_ref="M2"),
    )
    bank.sends_mt942(netted, reversed_later, debit("9.00", ref="R", bank_ref="M3", reversal=True))

    for name, warning in (("M1", "may be the same payment"), ("M2", "with this reference")):
        made = ask(bank, Movement.objects.get(bank_reference=name), uetr=OTHER_UETR)
        assert warning in str(ApprovalRequest.objects.waiting("return", made.pk).get().changes)


@pytest.mark.parametrize("why", ["withdrawn", "repeat"])
def test_a_line_that_is_no_money_cannot_be_returned(bank, why):
    movement = credited(bank)
    Movement.objects.update(decision="excluded", why=why)
    with pytest.raises(Refused, match="no money"):
        ask(bank, movement)


def test_a_credit_that_the_statement_lacks_needs_approval_and_once_corrected_cannot_go_back(bank, actor):
    movement = credited(bank)
    bank.sends_camt053(credit("1.00", ref="OTHER"))
    made = ask(bank, movement)
    assert made.state == "requested"
    assert "no statement lists the credit" in str(ApprovalRequest.objects.waiting("return", made.pk).get().changes)

    people = {"actor": actor("operator"), "approver": actor("approver", "second")}
    bank.switch_to("mx")
    corrections.correct(movement_id=movement.pk, reason="Never booked", now=bank.now, **people)
    with pytest.raises(Refused, match="a correction took it back"):
        approve(return_id=made.pk, revision=made.revision, actor=people["approver"], now=bank.now)
    with pytest.raises(Refused, match="a correction took it back"):
        ask(bank, movement, reason_code="AM05")


def test_a_credit_that_the_statement_lists_goes_back_without_a_warning(bank):
    movement = credited(bank)
    bank.sends_camt053(PAYMENT)
    assert ask(bank, movement).state != "requested"
