"""What an entry's addenda add to it: remittance text, IAT parties, a return or a notification of change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ingestion.formats.fields import Warnings
from ingestion.formats.nacha.framing import Line
from ingestion.formats.nacha.layouts import EntryClass, Version
from ingestion.formats.reasons import Reason, Undecodable

# The most that the four digits of a CTX entry can count.
MOST_ADDENDA = 9999

_REASON_CODES = {"98": re.compile("C[0-9]{2}"), "99": re.compile("R[0-9]{2}")}


@dataclass(slots=True)
class Addenda:
    """Text is as written. Of a return that was dishonoured and then contested, the reason is the last one."""

    text: str = ""
    name: str = ""
    originator: str = ""
    identification: str = ""
    reason: str = ""
    original_trace: str = ""


def read_addenda(
    lines: Sequence[Line], *, entry: Line, trace: str, entry_class: EntryClass, version: Version, warnings: Warnings
) -> Addenda:
    if len(lines) > MOST_ADDENDA:
        raise Undecodable(Reason.LIMIT_EXCEEDED, f"The entry has more than {MOST_ADDENDA} addenda", offset=entry[0])
    found, texts, types = Addenda(), [], set()
    remittance = version.standard.addenda["05"]
    for line in lines:
        offset, length, text, _ = line
        kind = remittance.value(text, "type")
        layout = entry_class.addenda.get(kind)
        if layout is None:
            raise remittance.fault(line, "type", "is not one that this entry class has")
        if kind == "99":
            layout = version.answers_to_returns.get(layout.value(text, "reason"), layout)
        fields = layout.read(line)
        # Its closing number may be left blank, but one that is cut short has shifted, with the text before it.
        if text.endswith(" ") and fields.get("entry_sequence", fields.get("trace_number", "")).strip():
            raise Undecodable(Reason.RECORD_LENGTH, "The addenda is too short", offset=offset, length=length)
        if kind in _REASON_CODES and not _REASON_CODES[kind].fullmatch(fields["reason"]):
            raise layout.fault(line, "reason", "is not a reason code")
        if not trace.endswith(fields.get("entry_sequence", "").strip()):
            warnings.add(
                "ADDENDA_SEQUENCE", "An addenda does not name the entry before it", offset=offset, length=length
            )
        # Remittance text runs on from one record to the next, even inside a word.
        texts.append(fields.get("text", "") if "sequence" in fields else f" {fields.get('text', '').strip()} ")
        types.add(kind)
        for name in fields.keys() & {"name", "originator", "identification", "reason", "original_trace"}:
            setattr(found, name, fields[name])
    if missing := entry_class.mandatory_addenda - types:
        detail = f"The IAT entry lacks addenda {', '.join(sorted(missing))}"
        raise Undecodable(Reason.MISSING_FIELD, detail, offset=entry[0], length=entry[1])
    found.text = re.sub(" {2,}", " ", "".join(texts))
    return found
