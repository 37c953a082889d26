import pytest

from ingestion.formats import limits
from ingestion.formats.fields import Warnings
from ingestion.formats.reasons import Undecodable
from ingestion.formats.text import choose_encoding
from tests.formats.mt_samples import CREDIT, of, only, read, refusals, statement, warning_codes


def paid_by(name):
    return statement(CREDIT, f":86:/ORDP//NAME/{name}/REMI/Rent")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "latin-1", "cp037"])
@pytest.mark.parametrize("name", ["Müller", "José Muñoz", "ÅSA ÖBERG", "Société Générale d'Électricité", "Søren Weiß"])
def test_names_survive_every_usual_encoding(encoding, name):
    records = read(paid_by(name).encode(encoding))
    assert only("entry", records).counterparty == name
    assert records[-1].content_hash == read(paid_by(name))[-1].content_hash


def test_the_first_odd_byte_may_come_late():
    lines = [f"{CREDIT}\r\n:86:{'Plain text ' * 30}"] * 1000
    records = read(statement(*lines, CREDIT, ":86:Müller paid 5 €").encode("cp1252"))
    assert of("entry", records)[-1].remittance == "Müller paid 5 €"


@pytest.mark.parametrize(("encoding", "name"), [("cp1250", "Łukasz Żółć"), ("cp500", "A [B]!"), ("cp1047", "A [B]^")])
def test_the_profile_s_encoding_wins(encoding, name):
    assert only("entry", read(paid_by(name).encode(encoding), encoding=encoding)).counterparty == name


def test_a_corrected_encoding_does_not_make_a_message_new():
    data = paid_by("Müller").encode("cp1252")
    assert read(data, encoding="cp1250")[-1].content_hash == read(data, encoding="cp852")[-1].content_hash


def test_a_byte_outside_the_profile_s_encoding_is_refused_with_its_offset():
    data = paid_by("Müller").encode("cp1252")
    rejection = only("rejection", read(data, encoding="utf-8"))
    assert (rejection.exception_code, rejection.fault_offset) == ("BAD_ENCODING", data.index(b"\xfc"))


def test_mixed_encodings_are_refused_at_the_stray_byte():
    data = paid_by("Müller & S?hne").encode().replace(b"?", b"\xf6")
    rejection = only("rejection", read(data))
    assert (rejection.exception_code, rejection.fault_offset) == ("MIXED_ENCODING", data.index(b"\xf6"))


def test_text_that_fits_no_allowed_code_page_is_refused():
    assert refusals(read(paid_by("Оплата по счёту за услуги связи, без налога").encode("cp1251"))) == ["BAD_ENCODING"]


def test_a_character_split_between_pieces_is_still_utf_8():
    assert choose_encoding([b"M\xc3", b"\xbcller"]) == "utf-8"
    with pytest.raises(Undecodable) as refused:
        choose_encoding([b"M\xc3\xbc\xc3", b"ller"], offset=10)
    assert refused.value.offset == 13


def test_fields_are_composed_and_lose_their_control_characters():
    assert only("entry", read(paid_by("Mu\u0308l\x00\u202eler\tAG"))).counterparty == "Müller AG"


def test_substitutions_are_one_character_each_and_recorded():
    records = read(paid_by("A\u2013B ß"), substitutions={"\u2013": "-", "ß": "ss"})
    assert (only("entry", records).counterparty, warning_codes(records)) == ("A-B ß", ["SUBSTITUTED"])


def test_a_name_that_mixes_scripts_is_flagged():
    assert warning_codes(read(paid_by("\u0410cme Ltd"))) == ["MIXED_SCRIPTS"]
    assert warning_codes(read(paid_by("Пример"))) == []


def test_a_flood_of_warnings_is_capped_and_hides_no_other_kind():
    warnings = Warnings()
    for number in range(limits.WARNINGS_PER_MESSAGE + 5):
        warnings.add("MIXED_SCRIPTS", str(number))
    warnings.add("BALANCE_MISMATCH", "")
    records = warnings.records(source_format="mt", format_version="MT940", offset=0, length=1)
    assert [each.code for each in records[limits.WARNINGS_PER_MESSAGE :]] == ["BALANCE_MISMATCH", "MORE_WARNINGS"]
