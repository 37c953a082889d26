"""The record layouts of each version of the format, as data. The batch header's entry class picks among them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ingestion.formats.nacha.codes import ADVICE_CODES, TRANSACTION_CODES, TransactionCode
from ingestion.formats.nacha.fixed_width import Layout


@dataclass(frozen=True, slots=True)
class EntryClass:
    header: Layout
    entry: Layout
    # By addenda type code.
    addenda: Mapping[str, Layout]
    control: Layout
    file_control: Layout
    codes: Mapping[str, TransactionCode]
    mandatory_addenda: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Version:
    name: str
    file_header: Layout
    # For an empty file, and for records whose class is unknown.
    standard: EntryClass
    classes: Mapping[str, EntryClass]
    # Returns whose reason code, rather than their type code, picks the layout.
    answers_to_returns: Mapping[str, Layout]


_ENTRY_START = "transaction_code 2 N, routing_number 9 N"
_ENTRY_END = "addenda_flag 1 N, trace_number 15 N"
_BATCH_END = "effective_date 6 A, settlement_day 3 A, originator_status 1 A, originating_bank 8 N, batch_number 7 N"
_CONTROL_START = "service_class 3 N, entry_count 6 N, entry_hash 10 N"
_FILE_CONTROL_START = "batch_count 6 N, block_count 6 N, entry_count 8 N, entry_hash 10 N"
_RETURN_START = "type 2 N, reason 3 A, original_trace 15 A"


def _entry(middle: str) -> Layout:
    return Layout("entry", f"{_ENTRY_START}, account 17 A, amount 10 N, {middle}, discretionary 2 A, {_ENTRY_END}")


def _addenda(middle: str) -> Layout:
    return Layout("addenda", f"type 2 N, {middle}, entry_sequence 7 A")


_REMITTANCE = _addenda("text 80 A, sequence 4 A")
_RETURNS = {
    "98": Layout(
        "notification of change",
        f"{_RETURN_START}, reserved 6 A, original_bank 8 A, text 35 A, reserved_2 9 A, trace_number 15 A",
    ),
    "99": Layout("return", f"{_RETURN_START}, date_of_death 6 A, original_bank 8 A, text 44 A, trace_number 15 A"),
}
_DISHONOURED = Layout(
    "dishonoured return",
    f"""{_RETURN_START}, reserved 6 A, original_bank 8 A, reserved_2 3 A, return_trace 15 A, return_settlement_day 3 A,
    return_reason 2 A, text 21 A, trace_number 15 A""",
)
_CONTESTED = Layout(
    "contested return",
    f"""{_RETURN_START}, date_returned 6 A, original_bank 8 A, original_settlement_day 3 A, return_trace 15 A,
    return_settlement_day 3 A, return_reason 2 A, dishonour_trace 15 A, dishonour_settlement_day 3 A,
    dishonour_reason 2 A, reserved 1 A, trace_number 15 A""",
)
_TERMINAL = Layout(
    "terminal addenda",
    """type 2 N, references 10 A, terminal 6 A, serial_number 6 A, transaction_date 4 A, authorisation 6 A,
    text 27 A, city 15 A, state 2 A, trace_number 15 A""",
)

_STANDARD = EntryClass(
    header=Layout(
        "batch header",
        f"""service_class 3 N, originator 16 A, discretionary 20 A, company_id 10 A, entry_class 3 A,
        description 10 A, descriptive_date 6 A, {_BATCH_END}""",
    ),
    entry=_entry("identification 15 A, name 22 A"),
    addenda={"02": _TERMINAL, "05": _REMITTANCE, **_RETURNS},
    control=Layout(
        "batch control",
        f"""{_CONTROL_START}, debit_total 12 N, credit_total 12 N, company_id 10 A, authentication 19 A, reserved 6 A,
        originating_bank 8 N, batch_number 7 N""",
    ),
    file_control=Layout("file control", f"{_FILE_CONTROL_START}, debit_total 12 N, credit_total 12 N, reserved 39 A"),
    codes=TRANSACTION_CODES,
)
_NAME_FIRST = replace(_STANDARD, entry=_entry("name 15 A, identification 22 A"))
_CORPORATE = replace(_STANDARD, entry=_entry("identification 15 A, addenda_count 4 A, name 16 A, reserved 2 A"))
_POINT_OF_PURCHASE = replace(_STANDARD, entry=_entry("identification 9 A, city 4 A, state 2 A, name 22 A"))
_SHARED_NETWORK = replace(_STANDARD, entry=_entry("card_expiry 4 A, identification 11 A, card_number 22 A"))
_TRUNCATED_CHEQUE = replace(_STANDARD, entry=_entry("identification 15 A, process_control 6 A, research_number 16 A"))

_IAT_BANK = _addenda("bank_name 35 A, qualifier 2 A, bank_id 34 A, country 3 A, reserved 10 A")
_IAT_ADDRESS = _addenda("city 35 A, country 35 A, reserved 14 A")
_INTERNATIONAL = replace(
    _STANDARD,
    header=Layout(
        "IAT batch header",
        f"""service_class 3 N, iat_indicator 16 A, exchange_indicator 2 A, exchange_reference_type 1 A,
        exchange_reference 15 A, country 2 A, company_id 10 A, entry_class 3 A, description 10 A,
        originating_currency 3 A, destination_currency 3 A, {_BATCH_END}""",
    ),
    entry=Layout(
        "IAT entry",
        f"""{_ENTRY_START}, addenda_count 4 A, reserved 13 A, amount 10 N, account 35 A, reserved_2 2 A,
        screening 2 A, {_ENTRY_END}""",
    ),
    addenda={
        "10": _addenda("transaction_type 3 A, foreign_amount 18 A, foreign_trace 22 A, name 35 A, reserved 6 A"),
        "11": _addenda("originator 35 A, street 35 A, reserved 14 A"),
        "12": _IAT_ADDRESS,
        "13": _IAT_BANK,
        "14": _IAT_BANK,
        "15": _addenda("identification 15 A, street 35 A, reserved 34 A"),
        "16": _IAT_ADDRESS,
        "17": _REMITTANCE,
        "18": _IAT_BANK,
        "98": _RETURNS["98"],
        "99": Layout(
            "IAT return",
            f"""{_RETURN_START}, date_of_death 6 A, original_bank 8 A, original_amount 10 A, text 34 A,
            trace_number 15 A""",
        ),
    },
    mandatory_addenda=frozenset({"10", "11", "12", "13", "14", "15", "16"}),
)
_ADVICE = replace(
    _STANDARD,
    entry=Layout(
        "ADV entry",
        f"""{_ENTRY_START}, account 15 A, amount 12 N, advice_routing_number 9 A, identification 5 A, operator_data 1 A,
        name 22 A, discretionary 2 A, {_ENTRY_END}""",
    ),
    control=Layout(
        "ADV batch control",
        f"""{_CONTROL_START}, debit_total 20 N, credit_total 20 N, operator_data 19 A, originating_bank 8 N,
        batch_number 7 N""",
    ),
    file_control=Layout(
        "ADV file control", f"{_FILE_CONTROL_START}, debit_total 20 N, credit_total 20 N, reserved 23 A"
    ),
    codes=ADVICE_CODES,
)

# Format code 1 is the only one that Nacha has issued.
FORMAT_1 = Version(
    name="NACHA.1",
    file_header=Layout(
        "file header",
        """priority 2 N, destination 10 A, origin 10 A, creation_date 6 N, creation_time 4 A, modifier 1 A,
        record_size 3 N, blocking_factor 2 N, format_code 1 N, destination_name 23 A, origin_name 23 A,
        reference 8 A""",
    ),
    standard=_STANDARD,
    classes={
        **dict.fromkeys(("ACK", "ARC", "BOC", "CCD", "COR", "DNE", "POS", "PPD", "RCK", "TEL", "WEB"), _STANDARD),
        **dict.fromkeys(("CIE", "MTE"), _NAME_FIRST),
        **dict.fromkeys(("ATX", "CTX", "ENR", "TRX"), _CORPORATE),
        **dict.fromkeys(("TRC", "XCK"), _TRUNCATED_CHEQUE),
        "POP": _POINT_OF_PURCHASE,
        "SHR": _SHARED_NETWORK,
        "IAT": _INTERNATIONAL,
        # Not an entry class: it stands in the IAT indicator of a COR batch.
        "IATCOR": replace(_INTERNATIONAL, mandatory_addenda=frozenset()),
        "ADV": _ADVICE,
    },
    answers_to_returns={f"R{n}": _DISHONOURED if n <= 70 else _CONTESTED for n in range(61, 78)},
)

# By the file header's record size and format code.
VERSIONS = {("094", "1"): FORMAT_1}
