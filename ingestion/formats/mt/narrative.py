"""Field 86: who paid and why, in the layouts that banks have made up for it. Nothing here decides money."""

import re
from decimal import Decimal

from banks.profile import Dialect
from ingestion.formats.fields import checked_amount
from ingestion.formats.reasons import Undecodable
from ingestion.formats.records import Money

# Any of: remittance, name, account, bic, reference, batch_reference, uetr, return_reason, instructed, charges.
Narrative = dict[str, str]

_LINE_WIDTH = 65
_SUBFIELD_WIDTH = 27

_NUMBERED = re.compile(r"(?:[0-9A-Z]{3,4} ?)?([?~<>^])[0-9]{2}")
_SUBFIELD = {separator: re.compile(re.escape(separator) + "([0-9]{2})") for separator in "?~<>^"}
_GERMAN_PURPOSE = frozenset(map(str, [*range(20, 30), *range(60, 64)]))
_POLISH_TITLE = frozenset(map(str, range(20, 27)))
_SEPA_KEYWORD = re.compile(r"((?:[EKMBR]REF|CRED|DEBT|SVWZ|ABW[AE]|OAMT|COAM|IBAN|BIC|PURP)\+|MTLG:)")
_SEPA_REFERENCES = {"EREF+": "reference", "KREF+": "batch_reference"}
_POLISH_LABEL = re.compile(r"; ?(Z RACH\.|NA RACH\.|OD|DLA|TYT\.|TNR|ID IPH|REF)[:] ?")
_POLISH_LABELS = {"Z RACH.": "account", "NA RACH.": "account", "OD": "name", "DLA": "name", "TYT.": "remittance"}

# Values contain slashes too, so only known codes split the text.
_CODES = (
    "EREF|PREF|KREF|IREF|MARF|MREF|CSID|RTRN|PURP|ULTC|ULTD|ULTB|CNTP|ORDP|BENM|REMI|NAME|ADDR|ISDT|IBAN|BBAN|ACCW"
    "|BIC|TRTP|BUSP|OCMT|CHGS|EXCH|UETR|ROC|SVCL|SWOC|(?<=//)ID"
)
_SLASH_CODE = re.compile(f"/({_CODES})(?:/|$)")
# These short codes would cut ordinary references apart, so they count only in the layout that opens with /PT/.
_PRODUCT_CODE = re.compile(f"/({_CODES}|PT|PY|B[ON][1-4]?|OB|REF)(?:/|$)")
_SLASH_MEANING = {
    "EREF": "reference",
    "ROC": "reference",
    "PREF": "batch_reference",
    "KREF": "batch_reference",
    "REMI": "remittance",
    "PY": "remittance",
    "IBAN": "account",
    "BBAN": "account",
    "BIC": "bic",
    "RTRN": "return_reason",
    "UETR": "uetr",
    "OCMT": "instructed",
    "CHGS": "charges",
}
_PAYER_CODES = frozenset({"ORDP", "BO", "BO1"})
_PAYEE_CODES = frozenset({"BENM", "BN", "BN1"})
_PARTY_CODES = _PAYER_CODES | _PAYEE_CODES | {"CNTP", "ULTC", "ULTD", "ULTB"}
_REMITTANCE_KIND = re.compile(r"^(?:USTD/+|STRD/(?:CUR|ISO)/|/+)")
_BIC = re.compile(r"[A-Z]{6}[A-Z0-9]{2}(?:[A-Z0-9]{3})?")
_MONEY = re.compile(r"([A-Z]{3}) ?([0-9]+,[0-9]*)")


def read_narrative(text: str, dialect: Dialect, *, credit: bool) -> Narrative:
    """Text that does not fit the dialect is kept whole as the remittance."""
    if dialect is not Dialect.FREE_TEXT:
        # Line breaks fall inside words, and even inside markers.
        joined = text.replace("\n", "")
        auto = dialect is Dialect.AUTO
        if dialect is not Dialect.SLASH and (numbered := _NUMBERED.match(joined)):
            subfields = _SUBFIELD[numbered[1]].split(joined)
            german = numbered[1] in "?>" if auto else dialect is Dialect.GERMAN
            return _german(subfields) if german else _polish(subfields)
        if "/" in joined and (auto or dialect is Dialect.SLASH):
            parts = (_PRODUCT_CODE if joined.startswith("/PT/") else _SLASH_CODE).split(joined)
            if len(parts) > 1:
                return _slash_codes(text, parts, credit=credit)
        if "TYT.:" in joined and (auto or dialect is Dialect.POLISH):
            return _polish_labels(joined)
    return {"remittance": unwrap(text, _LINE_WIDTH) if "\n" in text else text}


def unwrap(text: str, width: int) -> str:
    """A full line was cut wherever it filled up; a shorter one ended at a word."""
    return "".join([line if len(line) == width else line + " " for line in text.split("\n")])


def money(text: str) -> Money | None:
    """An amount quoted for information, such as "USD120,50". One that can't be read is left in the raw text."""
    match = _MONEY.match(text)
    if match is None:
        return None
    try:
        amount: Decimal = checked_amount(match[2].replace(",", "."), match[1])
    except Undecodable:
        return None
    return Money(amount=amount, currency=match[1])


def _german(subfields: list[str]) -> Narrative:
    found: Narrative = {}
    purpose = posting_text = ""
    for i in range(1, len(subfields), 2):
        number, value = subfields[i], subfields[i + 1]
        if number in _GERMAN_PURPOSE:
            # A subfield that is not full ended at a word.
            purpose += value if len(value) == _SUBFIELD_WIDTH else value + "\n"
        elif number == "32" or number == "33":
            found["name"] = found.get("name", "") + value
        elif number == "31":
            found["account"] = value
        elif number == "30" and _BIC.fullmatch(value):
            found["bic"] = value
        elif number == "00":
            posting_text = value
    parts = _SEPA_KEYWORD.split(purpose) if "+" in purpose else [purpose]
    remittance = parts[0]
    # Backwards, so that the first of each keyword wins: the payer writes the last part.
    for i in range(len(parts) - 2, 0, -2):
        if parts[i] == "SVWZ+":
            remittance = parts[i + 1]
        elif meaning := _SEPA_REFERENCES.get(parts[i]):
            found[meaning] = parts[i + 1].replace("\n", "")
    found["remittance"] = remittance.replace("\n", " ").strip() or posting_text
    return found


def _polish(subfields: list[str]) -> Narrative:
    # PKO fills an empty subfield with byte FF, which windows-1250 reads as a dot above.
    values = {key: value.strip("\xff\u02d9") for key, value in zip(subfields[1::2], subfields[2::2], strict=True)}
    title = "".join(value for key, value in values.items() if key in _POLISH_TITLE)
    return {
        "remittance": title or values.get("00", ""),
        "name": values.get("32", "") + values.get("33", "") or values.get("27", "") + values.get("28", ""),
        "account": values.get("38") or values.get("31", ""),
    }


def _polish_labels(text: str) -> Narrative:
    parts = _POLISH_LABEL.split(text)
    pairs = zip(parts[1::2], parts[2::2], strict=True)
    return {"remittance": text} | {_POLISH_LABELS[label]: value for label, value in pairs if label in _POLISH_LABELS}


def _slash_codes(text: str, parts: list[str], *, credit: bool) -> Narrative:
    found: Narrative = {}
    other_side, own_side = (_PAYER_CODES, _PAYEE_CODES) if credit else (_PAYEE_CODES, _PAYER_CODES)
    codes = parts[1::2]
    # Where both parties are named, one of them is the account's owner. A return names only the original payee.
    unwanted = own_side if not other_side.isdisjoint(codes) else frozenset()
    wanted = True
    for code, value in zip(codes, parts[2::2], strict=True):
        value = value.rstrip("/ ")
        if meaning := _SLASH_MEANING.get(code):
            if meaning not in found and (wanted or meaning not in ("account", "bic")):
                found[meaning] = _REMITTANCE_KIND.sub("", value) if value[:1] in "/US" and code == "REMI" else value
        elif code in _PARTY_CODES:
            wanted = code not in unwanted and not code.startswith("ULT")
            if wanted and value:
                found = _party(code, value) | found
        elif code == "NAME" and wanted:
            found.setdefault("name", value)
    if parts[0].strip():
        # Free text that happens to hold a code.
        found.setdefault("remittance", unwrap(text, _LINE_WIDTH))
    return found


def _party(code: str, value: str) -> Narrative:
    account, bic, name, *_ = [*value.split("/"), "", ""]
    if code == "CNTP" or (name and (not bic or _BIC.fullmatch(bic))):
        return {key: part for key, part in (("account", account), ("bic", bic), ("name", name)) if part}
    return {"name": value.strip("/")}
