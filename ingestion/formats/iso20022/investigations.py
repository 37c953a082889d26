"""camt.055 and camt.056 recalls, and camt.029 resolutions: one record a transaction.

A transaction inherits the case, original message and reason from the levels above it. A request or answer
that lists no transaction gives one record for the level that it does name.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ingestion.formats.iso20022.reader import BIC, REASON, Reader, either, paths
from ingestion.formats.iso20022.scanner import Span
from ingestion.formats.iso20022.tree import Element, Fields, Layout
from ingestion.formats.iso20022.values import SOURCE_FORMAT, bic, first, money
from ingestion.formats.records import Recall, Record, Resolution

_PARTY_BIC = f"{paths('Agt', BIC)} {paths('Pty/Id/OrgId', 'AnyBIC BICOrBEI')}"
_PARTY_NAME = "Pty/Nm Agt/FinInstnId/Nm Agt/FinInstnId/ClrSysMmbId/MmbId"
_REASONS = "CxlRsnInf CxlStsRsnInf"
# One layout serves every level, as ISO 20022 uses the same names on each.
_LEVEL = Layout(
    assignment_id="Assgnmt/Id",
    requester_bic=paths("Assgnmt/Assgnr", _PARTY_BIC),
    requester=paths("Assgnmt/Assgnr", _PARTY_NAME),
    assignee_bic=paths("Assgnmt/Assgne", _PARTY_BIC),
    assignee=paths("Assgnmt/Assgne", _PARTY_NAME),
    outcome="Sts/Conf",
    status="TxCxlSts PmtInfCxlSts GrpCxlSts",
    case_id="Case/Id RslvdCase/Id",
    cancellation_id="CxlId PmtCxlId GrpCxlId",
    message_id="OrgnlGrpInf/OrgnlMsgId OrgnlMsgId",
    message_type="OrgnlGrpInf/OrgnlMsgNmId OrgnlMsgNmId",
    instruction_id="OrgnlInstrId",
    end_to_end_id="OrgnlEndToEndId",
    transaction_id="OrgnlTxId",
    uetr="OrgnlUETR",
    amount="OrgnlIntrBkSttlmAmt OrgnlInstdAmt",
    settled="OrgnlTxRef/IntrBkSttlmAmt",
    instructed="OrgnlTxRef/Amt/InstdAmt",
    date="OrgnlIntrBkSttlmDt OrgnlReqdExctnDt OrgnlReqdColltnDt",
    original_date="OrgnlTxRef/IntrBkSttlmDt",
    reason_code=paths(_REASONS, REASON),
    reason_text=paths(_REASONS, "AddtlInf"),
)
_LEVELS = ("Undrlyg", "OrgnlPmtInfAndCxl", "TxInf", "CxlDtls", "OrgnlPmtInfAndSts", "TxInfAndSts")
_ORIGINAL_GROUPS = ("OrgnlGrpInfAndCxl", "OrgnlGrpInfAndSts")


class _InvestigationReader(Reader, ABC):
    def close(self, spans: Mapping[Element, Span]) -> Iterable[Record]:
        whole = spans[self.body.getparent()]  # type: ignore[index]
        text, reference = self.values.text, self.values.reference
        for element, fields in self._innermost(self.body, {}):
            offset, length, _ = spans.get(element, whole)
            yield self._record(
                fields,
                source_format=SOURCE_FORMAT,
                format_version=self.context.version,
                offset=offset,
                length=length,
                case_id=text(fields.get("case_id")),
                original_message_id=text(fields.get("message_id")),
                original_message_type=text(fields.get("message_type")),
                original_instruction_id=reference(fields.get("instruction_id")),
                reference=reference(fields.get("end_to_end_id")),
                original_transaction_id=reference(fields.get("transaction_id")),
                uetr=text(fields.get("uetr")).lower(),
                reason_code=text(first(fields.get("reason_code", ""))),
                reason_text=text(fields.get("reason_text")),
            )

    def _innermost(self, element: Element, inherited: Fields) -> Iterator[tuple[Element, Fields]]:
        qualifier = self.context.qualifier
        fields = inherited | _LEVEL.read(element, qualifier)
        for group in element.iterchildren(*(qualifier + name for name in _ORIGINAL_GROUPS)):
            fields |= _LEVEL.read(group, qualifier)
        below = list(element.iterchildren(*(qualifier + name for name in _LEVELS)))
        if not below:
            yield element, fields
        for child in below:
            yield from self._innermost(child, fields)

    @abstractmethod
    def _record(self, fields: Fields, **common: Any) -> Record: ...


class RecallReader(_InvestigationReader):
    def _record(self, fields: Fields, **common: Any) -> Record:
        values = self.values
        written = either(fields, "amount", "settled", "instructed")
        amount, currency = (None, "") if written is None else money(written)
        return Recall(
            **common,
            cancellation_id=values.text(either(fields, "cancellation_id", "assignment_id")),
            requester=bic(fields.get("requester_bic")) or values.name(fields.get("requester")),
            assignee=bic(fields.get("assignee_bic")) or values.name(fields.get("assignee")),
            amount=amount,
            currency=currency,
            value_date=values.date(either(fields, "date", "original_date")),
        )


class ResolutionReader(_InvestigationReader):
    def _record(self, fields: Fields, **common: Any) -> Record:
        return Resolution(**common, status=self.values.text(either(fields, "status", "outcome")))
