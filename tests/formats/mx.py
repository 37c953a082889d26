"""Small, valid ISO 20022 messages from a fictional bank, and a way to decode them."""

import io

from banks.profile import Profile
from ingestion.formats.iso20022 import decode
from ingestion.formats.options import Options

IBAN = "DE02120300000000202051"
UETR = "3f0b6c1e-8d52-4a77-9c1d-5be2a7f04c19"
KEY = b"Abcdefgh12345678Ijklmnop12345678"
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_NAMES = {
    "052": ("BkToCstmrAcctRpt", "Rpt"),
    "053": ("BkToCstmrStmt", "Stmt"),
    "054": ("BkToCstmrDbtCdtNtfctn", "Ntfctn"),
}


def at(path, text, attributes=""):
    """at("A/B", "x") is <A><B>x</B></A>."""
    *outer, last = path.split("/")
    xml = f"<{last}{attributes}>{text}</{last}>"
    return at("/".join(outer), xml) if outer else xml


def amount(path, value, currency="EUR"):
    return at(path, value, f' Ccy="{currency}"')


def part(value=None, *, refs="", amounts="", parties="", text="", tail=""):
    return at(
        "TxDtls",
        (refs and at("Refs", refs))
        + (amount("Amt", value) if value else "")
        + amounts
        + (parties and at("RltdPties", parties))
        + (text and at("RmtInf/Ustrd", text))
        + tail,
    )


def entry(
    value="10.00",
    side="CRDT",
    *,
    currency="EUR",
    reversal=False,
    status="<Cd>BOOK</Cd>",
    dates="<BookgDt><Dt>2026-03-02</Dt></BookgDt><ValDt><Dt>2026-03-03</Dt></ValDt>",
    family="ESCT",
    details="",
):
    code = at("BkTxCd/Domn", at("Cd", "PMNT") + at("Fmly", at("Cd", "RCDT") + at("SubFmlyCd", family)))
    return at(
        "Ntry",
        amount("Amt", value, currency)
        + at("CdtDbtInd", side)
        + (at("RvslInd", "true") if reversal else "")
        + at("Sts", status)
        + dates
        + at("AcctSvcrRef", "B17")
        + code
        + (details and at("NtryDtls", details)),
    )


def balance(code, value, side="CRDT", *, currency="EUR", subtype=""):
    kind = at("Tp", at("CdOrPrtry/Cd", code) + (subtype and at("SubTp/Cd", subtype)))
    return at("Bal", kind + amount("Amt", value, currency) + at("CdtDbtInd", side) + at("Dt/Dt", "2026-03-02"))


def statement(*content, head="", account=IBAN, currency="EUR", copy=""):
    """What goes inside a Stmt, Rpt or Ntfctn."""
    held = at("Acct", at("Id/IBAN", account) + (currency and at("Ccy", currency)))
    return at("Id", "S1") + head + at("CreDtTm", "2026-03-02T18:00:00+01:00") + copy + held + "".join(content)


def document(version, body):
    return f'<Document xmlns="urn:iso:std:iso:20022:tech:xsd:{version}">{body}</Document>'


def camt(*statements, kind="054", version="08"):
    body, group = _NAMES[kind]
    header = at("GrpHdr", at("MsgId", "M1") + at("CreDtTm", "2026-03-02T18:00:00+01:00"))
    return document(f"camt.{kind}.001.{version}", at(body, header + "".join(at(group, each) for each in statements)))


def notification(*entries, **settings):
    return camt(statement(*(entries or [entry()])), **settings)


def app_header(tail="", sender="ALDRDEFFXXX"):
    parties = at("Fr/FIId/FinInstnId/BICFI", sender) + at("To/FIId/FinInstnId/BICFI", "FIRMGB2LXXX")
    ids = at("BizMsgIdr", "H1") + at("MsgDefIdr", "camt.054.001.08") + at("CreDt", "2026-03-02T18:00:00+01:00")
    return f'<AppHdr xmlns="urn:iso:std:iso:20022:tech:xsd:head.001.001.02">{parties}{ids}{tail}</AppHdr>'


def network_header(*, identifier="camt.054.001.08", form="MX", service="swift.finplus", duplicate="false"):
    return at(
        "Message",
        at("SenderReference", "N1")
        + at("MessageIdentifier", identifier)
        + at("Format", form)
        + at("Sender/DN", "ou=muc,o=aldrdeff,o=swift")
        + at("Receiver/BIC12", "FIRMGB2LAXXX")
        + at("NetworkInfo", at("IsPossibleDuplicate", duplicate) + at("Service", service)),
    )


def pdu(body, header=None, tail=""):
    content = at("Header", header or network_header()) + (body and at("Body", body)) + tail
    return f'<DataPDU xmlns="urn:swift:saa:xsd:saa.2.0">{content}</DataPDU>'


def read(content, *tolerances, keys=(), schema_folder=None, **profile):
    chosen = Profile(tolerances=frozenset(tolerances), **profile)
    options = Options(profile_for=lambda sender, account: chosen, lau_keys=keys, schema_folder=schema_folder)
    return list(decode(io.BytesIO(content.encode() if isinstance(content, str) else content), options))


def only(kind, records):
    return [record for record in records if record.record == kind]


def one(kind, records):
    found = only(kind, records)
    assert len(found) == 1, records
    return found[0]


def warnings(records):
    return [warning.code for warning in only("warning", records)]


def refusal(records):
    """The code of a message that was refused whole."""
    assert [record.record for record in records] == ["rejection", "message"], records
    return records[0].exception_code
