from datetime import date

import pytest

from tests.formats.mx import IBAN, UETR, amount, at, document, one, only, read, refusal

CREATED = at("CreDtTm", "2026-03-02T09:00:00+00:00")
ORIGINAL = at("OrgnlGrpInf", at("OrgnlMsgId", "M0") + at("OrgnlMsgNmId", "pacs.008.001.08"))
ASSIGNMENT = at(
    "Assgnmt",
    at("Id", "A1")
    + at("Assgnr/Agt/FinInstnId/BICFI", "ALDRDEFF")
    + at("Assgne/Agt/FinInstnId/BICFI", "FIRMGB2LXXX")
    + CREATED,
)
CASE = at("Id", "CASE-1") + at("Cretr/Pty/Nm", "Ada Payer")


def agent(role):
    return at(f"{role}/FinInstnId/BICFI", "ALDRDEFF")


def initiation(*, count=2, total="30.50", batch_total="30.50"):
    transfers = "".join(
        at(
            "CdtTrfTxInf",
            at("PmtId/EndToEndId", f"E{number}")
            + amount("Amt/InstdAmt", value)
            + at("Cdtr/Nm", "Bo Payee")
            + at("RmtInf/Ustrd", "INV 1"),
        )
        for number, value in enumerate(("10", "20.5"))
    )
    header = at("MsgId", "M1") + CREATED + at("NbOfTxs", count) + at("CtrlSum", total) + at("InitgPty/Nm", "Firm")
    batch = at("PmtInfId", "P1") + at("PmtMtd", "TRF") + at("CtrlSum", batch_total) + at("ReqdExctnDt/Dt", "2026-03-03")
    batch += at("Dbtr/Nm", "Firm") + at("DbtrAcct/Id/IBAN", IBAN) + agent("DbtrAgt") + transfers
    return document("pain.001.001.09", at("CstmrCdtTrfInitn", at("GrpHdr", header) + at("PmtInf", batch)))


def interbank_header(total=""):
    return at("GrpHdr", at("MsgId", "M1") + CREATED + at("NbOfTxs", 1) + total + at("SttlmInf/SttlmMtd", "INDA"))


def transfer(total="12.00"):
    content = at("PmtId", at("EndToEndId", "E1") + at("UETR", UETR)) + amount("IntrBkSttlmAmt", "12.00")
    content += amount("InstdAmt", "14.00", "USD") + at("ChrgBr", "SHAR") + at("Dbtr/Nm", "Ada Payer")
    content += agent("DbtrAgt") + agent("CdtrAgt") + at("Cdtr/Nm", "Bo Payee")
    header = interbank_header(amount("TtlIntrBkSttlmAmt", total))
    return document("pacs.008.001.08", at("FIToFICstmrCdtTrf", header + at("CdtTrfTxInf", content)))


def test_each_transfer_of_a_pain_001_is_a_payment():
    payments = only("payment", read(initiation()))
    assert [(each.reference, str(each.amount), each.currency) for each in payments] == [
        ("E0", "10.00", "EUR"),
        ("E1", "20.50", "EUR"),
    ]
    last = payments[-1]
    assert (last.counterparty, last.originator, last.remittance) == ("Bo Payee", "Firm", "INV 1")
    assert last.value_date == date(2026, 3, 3)


@pytest.mark.parametrize(
    "xml",
    [initiation(count=3), initiation(total="30.51"), initiation(batch_total="30"), transfer(total="12.01")],
    ids=["count", "sum", "batch sum", "settlement total"],
)
def test_a_wrong_control_total_refuses_the_whole_message(xml):
    assert refusal(read(xml)) == "CONTROL_TOTAL_MISMATCH"


def test_a_pacs_008_pays_what_was_settled_not_what_was_instructed():
    payment = one("payment", read(transfer()))
    assert (payment.amount, payment.currency, payment.uetr, payment.counterparty) == (12, "EUR", UETR, "Bo Payee")


def test_a_pacs_004_pays_what_was_returned_and_says_why():
    content = at("OrgnlEndToEndId", "E1") + amount("OrgnlIntrBkSttlmAmt", "12") + amount("RtrdIntrBkSttlmAmt", "9")
    content += at("RtrRsnInf/Rsn/Cd", "AC04") + at("OrgnlTxRef/Dbtr/Pty/Nm", "Ada Payer")
    payment = one("payment", read(document("pacs.004.001.09", at("PmtRtr", interbank_header() + at("TxInf", content)))))
    assert (payment.amount, payment.reference, payment.return_reason) == (9, "E1", "AC04")
    assert payment.counterparty == "Ada Payer"


def test_each_transaction_of_a_camt_056_is_a_recall_under_the_messages_case():
    reason = at("CxlRsnInf", at("Rsn/Cd", "FRAD") + at("AddtlInf", "Invoice") + at("AddtlInf", "fraud"))
    money = amount("OrgnlIntrBkSttlmAmt", "12") + at("OrgnlIntrBkSttlmDt", "2026-03-01")
    items = [
        at("TxInf", ORIGINAL + at("OrgnlEndToEndId", ref) + at("OrgnlUETR", UETR) + money + reason) for ref in "AB"
    ]
    xml = document(
        "camt.056.001.08", at("FIToFIPmtCxlReq", ASSIGNMENT + at("Case", CASE) + at("Undrlyg", "".join(items)))
    )
    first, second = only("recall", read(xml))
    assert (first.reference, second.reference, second.case_id, second.uetr) == ("A", "B", "CASE-1", UETR)
    assert (second.requester, second.assignee, second.original_message_id) == ("ALDRDEFFXXX", "FIRMGB2LXXX", "M0")
    assert (second.amount, second.value_date) == (12, date(2026, 3, 1))
    assert (second.reason_code, second.reason_text) == ("FRAD", "Invoice fraud")
    assert xml[second.offset : second.offset + second.length] == items[1]


def test_a_camt_055_that_recalls_a_whole_batch_is_one_recall():
    batch = at("OrgnlPmtInfAndCxl", at("OrgnlPmtInfId", "P1") + ORIGINAL + at("CxlRsnInf/Rsn/Cd", "DUPL"))
    recall = one("recall", read(document("camt.055.001.08", at("CstmrPmtCxlReq", ASSIGNMENT + at("Undrlyg", batch)))))
    assert (recall.original_message_id, recall.reason_code, recall.amount) == ("M0", "DUPL", None)


def test_a_camt_029_is_a_resolution():
    item = at("RslvdCase", CASE) + at("OrgnlUETR", UETR) + at("CxlStsRsnInf/Rsn/Cd", "NOAS")
    body = at("RsltnOfInvstgtn", ASSIGNMENT + at("Sts/Conf", "RJCR") + at("CxlDtls/TxInfAndSts", item))
    answer = one("resolution", read(document("camt.029.001.09", body)))
    assert (answer.status, answer.case_id, answer.uetr, answer.reason_code) == ("RJCR", "CASE-1", UETR, "NOAS")
