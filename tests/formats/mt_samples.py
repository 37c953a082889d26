"""Hand-written MT messages of a fictional bank, and ways to read them."""

import io

from banks.profile import Profile
from ingestion.formats.decoding import decode
from ingestion.formats.options import Options

ACCOUNT = "NL02FICT0123456789"
OUR_TERMINAL = "{1:F01FIRMGB2LAXXX0001000042}"
UETR = "5f0c1d2e-3a4b-4c5d-8e6f-7a8b9c0d1e2f"
CREDIT = ":61:2603020302C25,00NTRFINV-7//B100"
DEBIT = ":61:2603020302D10,50NCHGNONREF//B101"


def block(*lines):
    return "".join(f"{line}\r\n" for line in lines)


def statement(*lines, opening="C260301EUR100,00", closing="C260302EUR125,00", account=ACCOUNT):
    return block(":20:ST1", f":25:{account}", ":28C:61/1", f":60F:{opening}", *(lines or [CREDIT]), f":62F:{closing}")


def report(*lines, floor="EUR0,"):
    return block(":20:IR1", f":25:{ACCOUNT}", ":28C:61/2", f":34F:{floor}", ":13D:2603021015+0100", *lines)


def confirmation(*lines):
    return block(":20:B200", ":21:INV-8", f":25:{ACCOUNT}", ":32A:260302EUR40,", *lines)


def fin(kind, fields, *, user="", trailer="{5:{CHK:0123456789AB}}"):
    application = f"{{2:O{kind}1015260302FICTNL2AAXXX00010000072603021016N}}"
    return f"{OUR_TERMINAL}{application}{user}{{4:\r\n{fields}-}}{trailer}"


def read(data, *, keys=(), **profile):
    raw = data.encode() if isinstance(data, str) else data
    return list(decode(io.BytesIO(raw), Options(lambda sender, account: Profile(**profile), lau_keys=keys)))


def of(kind, records):
    return [record for record in records if record.record == kind]


def only(kind, records):
    (record,) = of(kind, records)
    return record


def refusals(records):
    return [rejection.exception_code for rejection in of("rejection", records)]


def warning_codes(records):
    return [warning.code for warning in of("warning", records)]


def accepted(records):
    """The entries and payments that no later rejection covers."""
    standing = []
    for record in records:
        if record.record in ("entry", "payment"):
            standing.append(record)
        elif record.record == "rejection":
            standing = [kept for kept in standing if not record.offset <= kept.offset < record.offset + record.length]
    return standing


def signed_amounts(records):
    return [f"{'+' if entry.direction == 'credit' else '-'}{entry.amount}" for entry in accepted(records)]
