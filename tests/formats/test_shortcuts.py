"""Small messages and runs of entries are read in one go. Whatever their damage, the records must be the same."""

import io
import random
import re

import pytest

from banks.profile import Dialect, Profile, Tolerance
from ingestion.formats.decoding import decode
from ingestion.formats.iso20022 import frame, scanner, schemas, whole
from ingestion.formats.iso20022.parser import Parser
from ingestion.formats.iso20022.runs import Runs
from ingestion.formats.mt import usual
from ingestion.formats.options import Options
from ingestion.formats.records import Entry
from sandbox.simulator import mt, mx
from sandbox.simulator.ledger import Account, credit, debit
from tests.formats.mx import entry, notification, only, part, read

PAID = credit(
    "12.50", ref="INV-7", bank_ref="B1", counterparty="Acme Sample Trading", remittance="Rent for March. " * 4 + "Ta"
)
BOOKINGS = [PAID, debit("3.00", return_reason="R01", reversal=True), credit("7.00", status="pending")]
LENIENT = Profile(tolerances=frozenset(Tolerance), dialect=Dialect.GERMAN)
LINE_OR_ELEMENT = re.compile(rb"<([\w:]+)[^<>]*>.*?</\1>|(?<=\n)[^<\n]+\n", re.DOTALL)
STRAYS = [
    *(bytes([byte]) for byte in b" \r\n\t\0:,-/0139CDE<>\xe9"),
    *(
        b"",
        b"\r\n",
        b"\r\n\r\n",
        b"  \r\n",
        b"\r\n:86:",
        b"\r\n:20:37",
        b"260302C1,00NTRF",
        b"<!---->",
        b"<Ntry/>",
        b"{PDE:}",
        b"\r\n-}",
        b"$",
    ),
]


def damaged(content, chance):
    for _ in range(chance.choice((0, 1, 1, 2))):
        here, there = (LINE_OR_ELEMENT.search(content, chance.randrange(len(content))) for _ in range(2))
        if here and there and chance.random() < 0.4:
            instead = chance.choice([b"", here[0] * 2, there[0] + here[0]])
            content = content[: here.start()] + instead + content[here.end() :]
        else:
            at = chance.randrange(len(content))
            content = content[:at] + chance.choice(STRAYS) + content[at + chance.randrange(2) :]
    return content


def reports(chance):
    samples = [mt.mt942(Account(), BOOKINGS[:count]) for count in range(4)]
    samples += [sample.replace(b"\r\n", b"\n") for sample in samples]
    return [damaged(chance.choice(samples), chance) for _ in range(1500)]


def notifications(chance):
    samples = [mx.camt054(Account(), BOOKINGS[:2], envelope=kind, pad_to=3000) for kind in ("bare", "datapdu")]
    return [chance.choice((bytes, frame))(damaged(chance.choice(samples), chance)) for _ in range(300)]


def long_statements(chance, count=250):
    booked = [*BOOKINGS, debit("4.00", counterparty="Müller & Söhne", remittance="a=b > 'c'")] * 8
    samples = [mx.camt053(Account(), booked, envelope=kind) for kind in ("bare", "datapdu")]
    samples += [re.sub(rb"(</\w+>)(?=<)", rb"\1\r\n  ", sample) for sample in samples]
    samples += [samples[0].replace(b"\n", b""), samples[3].replace(b"Body>", b'Body xml:space="preserve">', 1)]
    samples.append(re.sub(rb"<(/?)(?=\w)", rb"<\1c:", samples[0]).replace(b"xmlns=", b"xmlns:c="))
    # Only the entries' own namespace is ISO's, and one of them has none.
    samples.append(re.sub(rb"(?s)<c:Ntry>.*?</c:Ntry>", lambda found: found[0].replace(b"c:", b""), samples[-1]))
    changes = [
        (b"<Ntry>", b'<Ntry xmlns="">'),
        (b"<Sts>", b'<Sts xmlns="">'),
        (b"<Sts>", b'<Sts xmlns:unused="urn:example">'),
        (b"<Sts>", b'<Sts xsi:nil="false">'),
        (b"<Ntry>", b"text<Ntry>"),
        (b"<Ntry>", b"<AddtlStmtInf>Note</AddtlStmtInf><Ntry>"),
        (b'Ccy="EUR">', b'Ccy="USD">'),
        (b"0</Amt>", b"001</Amt>"),
        (b"<Ustrd>", b"<Ustrd><![CDATA[<Ntry>]]>&#228;"),
    ]
    files = []
    for _ in range(count):
        content, (old, new) = chance.choice(samples), chance.choice(changes)
        at = chance.randrange(len(content))
        files.append(chance.choice((damaged(content, chance), content[:at] + content[at:].replace(old, new, 1))))
    return files


@pytest.mark.parametrize(
    ("module", "name", "make"),
    [(usual, "read_usual_file", reports), (whole, "parse_whole", notifications), (Runs, "parse", long_statements)],
)
def test_a_shortcut_changes_no_record(module, name, make, monkeypatch):
    if module is Runs:
        monkeypatch.setattr(scanner, "READ_BYTES", 7000)
        monkeypatch.setattr(whole, "MOST_BYTES", 0)
    files, shortcut, taken = make(random.Random(1)), getattr(module, name), []
    options = [Options(), Options(lambda sender, account: LENIENT)]

    def read_all():
        return [list(decode(io.BytesIO(content), options[number % 2])) for number, content in enumerate(files)]

    monkeypatch.setattr(module, name, lambda *arguments: taken.append(shortcut(*arguments)) or taken[-1])
    quick = read_all()
    monkeypatch.setattr(module, name, lambda *arguments: None)
    for content, one, other in zip(files, quick, read_all(), strict=True):
        assert one == other, content
    assert len(files) / 10 < sum(result is not None and len(result) > 0 for result in taken) < len(taken)


def test_a_banks_own_schema_judges_every_entry_of_a_long_statement(tmp_path):
    name = "camt.054.001.08.xsd"
    local = '<xs:element form="unqualified" maxOccurs="1" minOccurs="0" name="RvslInd"'
    text = re.sub('<xs:element [^>]*name="RvslInd"', local, schemas._packaged()[name[:-4]].read_text())
    (tmp_path / name).write_text(text)
    content = notification(*[entry()] * 400, entry(reversal=True), *[entry()] * 400)
    assert not only("rejection", read(content))
    assert only("rejection", read(content, schema_folder=tmp_path))[0].exception_code == "SCHEMA_VIOLATION"


def test_entries_that_were_made_without_validation_are_valid():
    chance, options = random.Random(3), Options(lambda sender, account: LENIENT)
    records = (
        record for file in reports(chance) + notifications(chance) for record in decode(io.BytesIO(file), options)
    )
    entries = [record for record in records if isinstance(record, Entry)]
    assert {entry.source_format for entry in entries} == {"mt", "iso20022"}
    for made in entries:
        validated = Entry.model_validate({name: getattr(made, name) for name in made.model_fields_set}, strict=True)
        assert (made, made.model_dump_json()) == (validated, validated.model_dump_json())


def test_schema_faults_are_the_same_when_found_as_in_a_wide_batch(monkeypatch):
    files = notifications(random.Random(2))

    def read_all():
        return [read(content, *tolerances) for content in files for tolerances in ((), Tolerance)]

    usually = read_all()
    monkeypatch.setattr(Parser, "has_wide", lambda self, element: True)
    assert read_all() == usually
    assert sum("XSD_VIOLATION" in str(records) for records in usually) > 10


def test_a_fault_in_the_last_part_of_a_wide_batch_is_pointed_at():
    parts = "<TxDtls><AddtlTxInf>Salary for the month of March, with our thanks</AddtlTxInf></TxDtls>" * 1500
    content = notification(entry()).replace("</Ntry>", f"<NtryDtls>{parts}{part('one')}</NtryDtls></Ntry>")
    (refused,) = only("rejection", read(content, *Tolerance))
    assert content[refused.fault_offset :].startswith('<Amt Ccy="EUR">one<')
