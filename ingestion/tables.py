from typing import Any

from django.template.defaultfilters import filesizeformat
from django.utils.text import capfirst

from ingestion.models import File, Message
from ui import display, tables

OUTCOME_TONES = {Message.Outcome.UNHANDLED.label: "warn", Message.Outcome.TEST.label: "warn"}


class FileTable(tables.Table):
    received_at = tables.WhenColumn("Received")
    name = tables.TextColumn("Name", linkify=True, css="w-25")
    origin = tables.Column("From")
    sender = tables.TextColumn("Bank", orderable=False)
    first_type = tables.Column("Type", orderable=False)
    state = tables.BadgeColumn("State", orderable=False)
    size = tables.Column("Size", css="num")
    sha256 = tables.Column("SHA-256", visible=False)

    def render_size(self, value: int) -> str:
        return filesizeformat(value)

    def value_size(self, record: File) -> int:
        return record.size


class MessageTable(tables.Table):
    received_at = tables.WhenColumn("Received", order_by="id")
    format_version = tables.Column("Type", linkify=True, default="Unknown", empty_values=())
    reference = tables.TextColumn("Reference")
    bank = tables.TextColumn("Bank", order_by="bank_id")
    sender = tables.Column("Sender")
    outcome = tables.BadgeColumn("Outcome", tones=OUTCOME_TONES)
    warnings = tables.Column("Warnings", css="num", orderable=False)
    file_hash = tables.Column("File SHA-256", accessor="file__sha256", visible=False)
    offset = tables.Column("Offset", visible=False)

    def render_format_version(self, value: str) -> str:
        return value or "Unknown"

    def render_warnings(self, value: list[Any]) -> str:
        return display.badge(len(value), "warn") if value else ""

    def value_warnings(self, value: list[Any]) -> str:
        return " ".join(warning["code"] for warning in value)


class StatementTable(tables.Table):
    account = tables.LinkColumn("Account", empty_values=(), css="nowrap")
    date = tables.WhenColumn("Day")
    number = tables.Column("Number")
    opening = tables.MoneyColumn("Opening")
    closing = tables.MoneyColumn("Closing")
    entry_count = tables.NumberColumn("Entries")
    sound = tables.Column("Figures")

    class Meta:
        orderable = False

    def render_account(self, value: Any, record: Any) -> str:
        return tables.link(value) if value else f"{record.account_as_written} (unknown)"

    def render_number(self, value: int, record: Any) -> str:
        return f"{value}/{record.page}" if record.page else str(value)

    def render_sound(self, value: bool) -> str:
        return display.badge("Sound", "good") if value else display.badge("Do not add up", "bad")


class EntryTable(tables.Table):
    value_date = tables.WhenColumn("Value date")
    amount = tables.MoneyColumn("Amount", direction="direction", linkify=True)
    counterparty = tables.TextColumn("Counterparty")
    reference = tables.TextColumn("Reference")
    remittance = tables.TextColumn("Remittance")
    status = tables.BadgeColumn("Status")


class PaymentTable(tables.Table):
    value_date = tables.WhenColumn("Value date")
    amount = tables.MoneyColumn("Amount", linkify=True)
    direction = tables.Column("Direction")
    counterparty = tables.TextColumn("Counterparty")
    reference = tables.TextColumn("Reference")
    remittance = tables.TextColumn("Remittance")
    format_version = tables.Column("Type", accessor="message__format_version", orderable=False, css="nowrap")
    uetr = tables.Column("UETR", visible=False)
    counterparty_account = tables.Column("Counterparty account", visible=False)
    originator = tables.Column("Originator", visible=False)
    return_reason = tables.Column("Return reason", visible=False)


class RejectionTable(tables.Table):
    code = tables.Column("Cause", css="nowrap")
    detail = tables.Column("Detail", css="wrap")
    offset = tables.NumberColumn("At byte")
    cleared_at = tables.Column("State", empty_values=())

    class Meta:
        orderable = False

    def render_code(self, value: str, record: Any) -> str:
        return tables.link(record, capfirst(value.replace("_", " ").lower()))

    def render_cleared_at(self, value: Any) -> str:
        return display.badge("Cleared", "good") if value else display.badge("Quarantined")
