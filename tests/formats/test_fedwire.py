from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingestion.formats import fedwire, limits
from tests.formats.positional import Read

TAGS = {
    "1500": "30CORREL01P ",
    "1510": "1000",
    "1520": "20250303EXAMPLE1000042",
    "2000": "000000125050",
    "3100": "990000013EXAMPLE BANK*",
    "3320": "OUR-REF-1*",
    "3400": "990001009SAMPLE BANK*",
    "3600": "CTR*",
    "4200": "D55501234*Jürgen Müller*1 High Street*",
    "5000": "D777*Widget Works*",
    "6000": "Invoice 88**March*",
}


def wire(changes=(), end="\r\n", encoding="utf-8"):
    tags = TAGS | dict(changes)
    return "".join(f"{{{number}}}{value}{end}" for number, value in tags.items() if value is not None).encode(encoding)


def test_a_customer_transfer_is_a_payment():
    read = Read(wire())
    (payment,) = read.payments
    assert (read.amounts, payment.currency, payment.value_date) == (["1250.50"], "USD", date(2025, 3, 3))
    assert (payment.reference, payment.other_references) == (TAGS["1520"], ("OUR-REF-1",))
    assert (payment.counterparty, payment.counterparty_account) == ("Jürgen Müller", "55501234")
    assert (payment.originator, payment.remittance, read.warned) == ("Widget Works", "Invoice 88 March", [])
    assert not read.messages[0].test


@pytest.mark.parametrize(
    "raw",
    [
        wire(end=""),
        wire(end="\r"),
        wire(encoding="cp1252"),
        wire(end="", encoding="cp037"),
        b"EXAMPLE BANK EXPORT\r\n" + wire(),
        wire({"4200": f"D{'55501234':34}{'Jürgen Müller':35}{'1 High Street':105}"}),
        wire({"4200": f"D{'55501234':34}{'Jürgen Müller':33}{'1 High Street':105}"}),
        wire({"4200": f"D{'55501234':34}{'Jürgen Müller':35}1 High Street"}),
        wire({"1100": "30P 2", "1110": "03031230FT01"}),
    ],
)
def test_line_ends_encoding_padding_and_the_feds_tags_change_nothing(raw):
    read, clean = Read(raw, fedwire), Read(wire())
    assert (read.content(), read.codes) == (clean.content(), [])


def test_a_resent_message_is_flagged_and_keeps_its_identity():
    (first,), (again,) = Read(wire()).messages, Read(wire({"1500": "30CORREL02PP"}, end="")).messages
    assert (again.content_hash, again.possible_duplicate, first.possible_duplicate) == (first.content_hash, True, False)
    assert Read(wire({"2000": "000000000001"})).messages[0].content_hash != first.content_hash


def test_test_traffic_is_marked_on_the_right_message():
    received = b"{1100}30T N" + wire({"1500": None})
    assert [m.test for m in Read(wire() + received + wire({"1500": "30CORREL01T "}) + wire()).messages] == [
        False,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    "changes", [*({"1510": f"10{kind}"} for kind in ("01", "07", "31", "33", "90")), {"1100": "30P 3"}]
)
def test_a_message_that_moves_no_money_gives_a_warning_and_no_payment(changes):
    read = Read(wire(changes))
    assert (read.payments, read.warned, read.codes) == ([], ["NO_VALUE"], [])


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"2000": "00000012505"}, "INVALID_AMOUNT"),
        ({"2000": "0000001250.5"}, "INVALID_AMOUNT"),
        ({"2000": "000000000000"}, "INVALID_AMOUNT"),
        ({"2000": None}, "MISSING_FIELD"),
        ({"1510": "1099"}, "INVALID_FIELD"),
        ({"1520": "20251303EXAMPLE1000042"}, "INVALID_DATE"),
        ({"3100": "990000014EXAMPLE BANK*"}, "CHECK_DIGIT"),
        ({"1500": "31CORREL01P "}, "UNKNOWN_VERSION"),
    ],
)
def test_a_bad_message_is_refused_alone(changes, code):
    good, bad = wire(), wire(changes)
    read = Read(good + bad + good)
    assert (read.amounts, read.codes) == (["1250.50"] * 2, [code])
    assert (read.rejections[0].offset, read.rejections[0].length) == (len(good), len(bad))


def test_mixed_encodings_are_refused():
    assert Read(wire().replace(b"Widget", b"W\xefdget")).codes == ["MIXED_ENCODING"]


@pytest.mark.parametrize("end", ["\r\n", ""])
def test_a_truncated_message_is_refused_unless_what_is_left_is_a_whole_message(end):
    raw = wire(end=end)
    for size in range(1, len(raw)):
        read = Read(raw[:size], fedwire)
        whole = size > raw.index(b"{5000}") and raw[:size].endswith((b"*", b"\r", b"\n"))
        assert (read.amounts, bool(read.codes)) == ((["1250.50"], False) if whole else ([], True)), raw[:size]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.integers(0, len(wire())), st.binary(max_size=2))
def test_a_changed_byte_gives_records_or_a_rejection(at, new):
    raw = wire()
    read = Read(raw[:at] + new + raw[at + 1 :], fedwire)
    assert read.payments or read.rejections or read.warned == ["NO_VALUE"]


def test_a_long_file_is_read_across_chunks_and_an_endless_tag_is_refused():
    read = Read(wire() * 1500 + wire({"6000": "x" * 10 * limits.FIELD_BYTES}))
    assert (len(read.payments), read.codes) == (1500, ["LIMIT_EXCEEDED"])
