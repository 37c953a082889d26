"""Encodings, spellings, streaming, limits and damage: what happens to XML before it means anything."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from banks.profile import Tolerance
from ingestion.formats import limits
from ingestion.formats.iso20022 import document as document_module
from ingestion.formats.iso20022 import frame
from tests.formats.mx import (
    DECLARATION,
    KEY,
    app_header,
    at,
    balance,
    camt,
    entry,
    notification,
    one,
    only,
    part,
    pdu,
    read,
    refusal,
    statement,
)

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)


SIGNS = [*"a >%{}/\r\n\té", "&amp;", "amp;", "&lt;", "&#65;"]


def paid_by(name, text="INV 1"):
    return entry(details=part(parties=at("Dbtr/Pty/Nm", name), text=text))


def long_statement(*entries):
    return statement(balance("OPBD", "0"), balance("CLBD", 10 * len(entries)), *entries)


def meaning(records):
    return [record.model_dump(exclude={"offset", "length", "encoding"}) for record in records]


def indented(xml, space):
    root = etree.fromstring(xml)
    etree.indent(root, space)
    return etree.tostring(root, encoding="unicode")


SMALL = notification(paid_by("Jürgen Müller"), paid_by("Zoë Öst"), paid_by("Zoë Öst"))
# Several reads long, so that it is validated and pruned in lots.
LARGE = camt(*[long_statement(*(paid_by(f"Müller {n}") for n in range(size))) for size in (300, 0, 2, 150)], kind="053")
FRAMED = frame((DECLARATION + pdu(app_header() + SMALL)).encode(), KEY)
SPELLINGS = {
    "indented": lambda xml: indented(xml, "  "),
    "tabs and CRLF": lambda xml: indented(xml, "\t").replace("\n", "\r\n"),
    "prefixed": lambda xml: re.sub("<(/?)", r"<\1c:", xml).replace("xmlns=", "xmlns:c="),
    "redeclared": lambda xml: xml.replace("<RmtInf>", "<RmtInf " + re.search('xmlns="[^"]*"', xml)[0] + ">"),
    "schema hint": lambda xml: xml.replace(
        " xmlns=", ' xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="a b" xmlns='
    ),
    "comments": lambda xml: xml.replace("<Sts>", "<!-- </Ntry> <Ntry> --><?note </Stmt> ?><Sts>").replace(
        "V 1", "V <!---->1"
    ),
    "CDATA and references": lambda xml: xml.replace("INV 1", "<![CDATA[INV]]> 1").replace("ü", "&#252;"),
    "quotes and blanks": lambda xml: xml.replace('"EUR"', " 'EUR' ").replace("</Ntry>", "</Ntry\n>"),
    "BOM and blank lines": lambda xml: "\ufeff" + DECLARATION + xml + "\r\n\r\n\x1a",
    "a bank's header lines": lambda xml: "EXPORT 2026-03-02\r\n\r\n" + DECLARATION + xml,
    "a long comment at the end": lambda xml: xml + "<!--" + "<p> " * 30_000 + "-->",
    "wrongly declared UTF-16": lambda xml: DECLARATION.replace("UTF-8", "utf-16") + xml,
    "wrapped": lambda xml: at("Envelope", xml),
}


@pytest.mark.parametrize("xml", [SMALL, LARGE], ids=["small", "large"])
@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_another_spelling_of_the_same_xml_gives_the_same_records_and_hash(xml, spell):
    assert meaning(read(spell(xml))) == meaning(read(xml))


@pytest.mark.parametrize(
    ("old", "new"), [("Müller 299", "Müller 298"), ("<Id>S1", "<Id>S2"), ("M1", "M2"), ("ESCT", "DMCT"), ("EUR", "GBP")]
)
def test_any_change_of_content_changes_the_hash(old, new):
    assert one("message", read(LARGE.replace(old, new))).content_hash != one("message", read(LARGE)).content_hash


@pytest.mark.parametrize(
    "encoding", ["utf-8", "iso-8859-1", "windows-1252", "utf-16-le", "utf-16-be", "cp037", "gb18030"]
)
def test_every_declared_encoding_gives_the_same_text_and_exact_byte_ranges(encoding):
    declared = "UTF-16" if "16" in encoding else encoding
    content = ("\ufeff" * ("16" in encoding) + DECLARATION.replace("UTF-8", declared) + LARGE).encode(encoding)
    records = read(content)
    assert meaning(records) == meaning(read(LARGE))
    for found in only("entry", records):
        assert content[found.offset : found.offset + found.length].decode(encoding) == paid_by(found.counterparty)


def test_undeclared_xml_is_read_in_the_profiles_encoding():
    assert one("entry", read(notification(paid_by("Łódź")).encode("cp1250"), encoding="cp1250")).counterparty == "Łódź"


@pytest.mark.parametrize("declared", ["UTF-8", "US-ASCII"])
def test_a_byte_outside_the_declared_encoding_is_refused_with_its_offset(declared):
    content = (DECLARATION.replace("UTF-8", declared) + SMALL).encode("latin-1")
    records = read(content)
    assert (refusal(records), records[0].fault_offset) == ("BAD_ENCODING", content.index(b"\xfc"))


def test_a_late_fault_in_a_large_statement_is_located_and_voids_all_that_was_read():
    xml = indented(LARGE.replace("Müller 290", "x" * 141), " ").encode()
    *entries, rejected, message = read(xml)
    assert {record.record for record in entries} == {"entry"}
    assert (rejected.offset, rejected.length, message.content_hash) == (0, len(xml), "")
    assert rejected.fault_offset == xml.index(b"<Nm>xxx")
    assert rejected.line == xml[: rejected.fault_offset].count(b"\n") + 1


def test_the_tree_stays_small_however_long_the_statement(monkeypatch):
    sizes = []
    validate = document_module.Document._validate
    monkeypatch.setattr(
        document_module.Document,
        "_validate",
        lambda self: sizes.append(self.element.xpath("count(//*)")) or validate(self),
    )
    for xml in (camt(long_statement(*[entry()] * 3000), kind="053"), camt(*[statement(entry())] * 3000)):
        assert all(each.sound for each in only("statement", read(xml)))
    assert len(sizes) > 20
    assert max(sizes) < 4000


def test_supplementary_data_is_never_read_as_entries():
    extra = at("SplmtryData/Envlp", at("Copy", notification(entry("99")), ' xmlns="urn:example"'))
    assert [found.amount for found in only("entry", read(notification(entry(details=part(tail=extra)), entry())))] == [
        10,
        10,
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_doctype_is_refused(encoding):
    xml = '<!-- a --><!DOCTYPE Document [<!ENTITY e "99">]>' + notification(entry("&e;"))
    assert refusal(read(xml.encode(encoding), *Tolerance)) == "DOCTYPE_REFUSED"


@pytest.mark.parametrize(
    "content",
    [
        "<a>" * 70 + "</a>" * 70,
        "<a>" * 9000 + "</a>" * 9000,
        "<Ntry >" * 9000,
        at("Note", "x" * 70_000),
        "<a/>" * 300_000,
    ],
    ids=["deep", "deeper", "open landmarks", "long field", "large entry"],
)
def test_xml_past_a_limit_is_refused(content, monkeypatch):
    monkeypatch.setattr(limits, "ENTRY_BYTES", limits.MIB)
    assert refusal(read(notification(entry(details=content)), *Tolerance)) == "LIMIT_EXCEEDED"


@pytest.mark.parametrize(
    "details",
    [
        at("NtryDtls", "<TxDtls/>" * (limits.ENTRY_PARTS + 1)),
        at("NtryDtls", "<TxDtls/>" * (limits.ENTRY_PARTS // 2 + 1)) * 2,
        at("NtryDtls", '<TxDtls a="" b="" c="" d="" e=""/>' * (limits.ENTRY_TAGS // 25)) * 5,
    ],
    ids=["parts", "parts in two lists", "attributes"],
)
def test_a_small_entry_that_would_take_much_memory_is_refused(details):
    content = notification().replace("</Ntry>", f"{details}</Ntry>")
    assert refusal(read(content, *Tolerance)) == "LIMIT_EXCEEDED"


@SEEDED
@given(st.sampled_from([FRAMED, (DECLARATION + SMALL).encode(), at("Envelope", SMALL).encode("utf-16")]), st.data())
def test_a_truncated_message_is_never_accepted(content, data):
    cut = content[: data.draw(st.integers(1, len(content) - 1))]
    assert refusal(read(cut, *Tolerance))


@SEEDED
@given(
    st.sampled_from([FRAMED, SMALL.encode()]),
    st.data(),
    st.binary(max_size=1) | st.sampled_from([*map(str.encode, '<>/&" ')]),
)
def test_a_changed_byte_gives_every_entry_or_a_rejection(content, data, byte):
    place = data.draw(st.integers(0, len(content) - 1))
    changed = content[:place] + byte + content[place + 1 :]
    records = read(changed, *Tolerance)
    assert len(only("entry", records)) == 3 or only("rejection", records)
    assert records[-1].record == "message"
    assert all(0 <= record.offset < record.offset + record.length <= len(changed) for record in records)


@settings(SEEDED, max_examples=80)
@given(st.lists(st.lists(st.sampled_from(SIGNS), min_size=1, max_size=4).map("".join), min_size=1, max_size=3))
def test_a_comment_inside_an_entry_changes_nothing_whatever_its_text(texts):
    xml = notification(*(paid_by(text, text) for text in texts))
    # The scanner skips over plain entries, and looks at every tag of one that holds a comment.
    assert meaning(read(xml)) == meaning(read(xml.replace("<Sts>", "<!----><Sts>")))
