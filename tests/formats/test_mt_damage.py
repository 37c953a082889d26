"""Whatever happens to the bytes, the answer is records or a rejection, and a cut message is never accepted."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.mt_samples import CREDIT, DEBIT, accepted, confirmation, fin, of, read, refusals, report, statement

LINES = CREDIT, ":86:166?20EREF+E1?32Müller", DEBIT, ":86:/EREF/E2/REMI/Fee\r\nfor March"
STATEMENT = statement(*LINES, closing="C260302EUR114,50")
WITH_END_MARK = {
    "MT940": fin("940", STATEMENT, trailer=""),
    "MT942": fin("942", report(*LINES), trailer=""),
    "MT910": fin("910", confirmation(":50K:Payer"), trailer=""),
    "bare MT942": report(*LINES) + "-",
    "bare MT900": "900\r\n" + confirmation(":72:Fee") + "-",
}
WITHOUT_END_MARK = {
    "MT940": (STATEMENT, ":64:C260302EUR114,50\r\n:86:Thank you\r\n"),
    "MT942": (report(*LINES, ":90D:1EUR10,50", ":90C:1EUR25,00"), ":86:Thank you\r\n"),
    "MT942 of debits": (report(DEBIT, ":90D:1EUR10,50"), ":90C:0EUR0,00\r\n"),
}
SAMPLES = [text.encode() for text in (*WITH_END_MARK.values(), *map("".join, WITHOUT_END_MARK.values()))]


def assert_well_formed(data, records):
    assert records[-1].record == "message"
    assert "DECODER_FAULT" not in refusals(records)
    assert all(0 <= record.offset <= record.offset + record.length <= len(data) for record in records)


@pytest.mark.parametrize("name", WITH_END_MARK)
def test_a_message_cut_anywhere_is_refused(name):
    data = WITH_END_MARK[name].encode()
    assert not refusals(read(data))
    for size in range(len(data)):
        records = read(data[:size])
        assert_well_formed(data[:size], records)
        assert refusals(records), data[:size]
        assert not accepted(records), data[:size]


@pytest.mark.parametrize("name", WITHOUT_END_MARK)
def test_an_export_cut_anywhere_is_refused_or_is_a_repeat_of_the_whole(name):
    proof, rest = WITHOUT_END_MARK[name]
    data = (proof + rest).encode()
    whole = read(data)
    for size in range(len(data)):
        records = read(data[:size])
        if refusals(records):
            assert not accepted(records), data[:size]
        else:
            assert size >= len(proof.rstrip().encode())
            assert (of("entry", records), records[-1].content_hash) == (of("entry", whole), whole[-1].content_hash)


def test_a_second_message_cut_anywhere_is_noticed():
    first = fin("940", STATEMENT).encode() + b"\r\n$\r\n"
    second = WITH_END_MARK["MT942"].encode()
    for size in range(1, len(second)):
        records = read(first + second[:size])
        assert refusals(records), second[:size]
        assert all(entry.offset < len(first) for entry in accepted(records))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(SAMPLES), st.integers(0, 1000), st.integers(0, 3), st.binary(max_size=3))
def test_changed_bytes_give_records_or_a_rejection(sample, position, removed, inserted):
    position %= len(sample)
    data = sample[:position] + inserted + sample[position + removed :]
    assert_well_formed(data, read(data))


def test_no_changed_byte_alters_a_sound_statement_s_money():
    data = fin("940", statement(CREDIT, ":86:Rent", DEBIT, closing="C260302EUR114,50")).encode()
    money = [(entry.direction, entry.amount, entry.currency) for entry in accepted(read(data))]
    for position in range(len(data)):
        for byte in b"7D,:\n-}":
            records = read(data[:position] + bytes([byte]) + data[position + 1 :])
            if not refusals(records) and any(each.sound for each in of("statement", records)):
                assert [(entry.direction, entry.amount, entry.currency) for entry in accepted(records)] == money
