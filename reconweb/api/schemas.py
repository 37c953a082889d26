"""What the API answers with. Fields may be added, and never renamed or removed."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from django.conf import settings
from ninja import Field, Schema

from banks.money import from_minor
from exceptions.models import Case
from reconciliation.models import Movement
from reconciliation.rules.words import STATES

Amount = Annotated[str, Field(description="With the currency's own minor digits.", examples=["250.00"])]
# No database takes a NUL, and no bank needs a control character.
Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f]*$")]
MovementState = Literal[*STATES]  # type: ignore[valid-type]


class Problem(Schema):
    detail: str


ERRORS = {frozenset({401, 422, 429}): Problem}


def amount_of(row: Any) -> str:
    return f"{from_minor(row.amount, row.currency):f}"


class AccountOut(Schema):
    id: int
    number: str
    currency: str
    name: str
    bank: str = Field(validation_alias="bank.name")
    bank_bic: str = Field(validation_alias="bank.bic")
    source: str = Field(description="What feeds the back office.", examples=["mt", "mx", "paused"])
    switched_at: datetime | None
    blocked: bool
    intraday: Literal["incremental", "cumulative"]
    publish_from: date
    ready_for_mx: bool | None = Field(None, validation_alias="standing.ready", description="Null until it is judged.")


class MovementOut(Schema):
    id: str = Field(description="The `id` of its entry on the back office's queue.")
    version: int = Field(description="It rises with every change. A request for a return has to quote it.")
    account: str = Field(validation_alias="account.number")
    account_id: int
    bank_bic: str = Field(validation_alias="account.bank.bic")
    amount: Amount
    currency: str
    direction: Literal["credit", "debit"]
    reversal: bool
    value_date: date
    booking_date: date = Field(validation_alias="day", description="The value date, where the bank gave none.")
    reference: str
    bank_reference: str
    uetr: str
    counterparty: str
    remittance: str
    category: str
    state: MovementState
    why: str = Field(description="A code for why it has not been published, or empty.")
    source: str = Field(validation_alias="sent_from", description="Which source it was published from, or empty.")
    intraday_parity: str = Field(description="Whether MT and MX agree on it. Empty where neither has reported it.")
    statement_parity: str
    first_seen_at: datetime

    @staticmethod
    def resolve_amount(movement: Movement) -> str:
        return amount_of(movement)


class ParityOut(Schema):
    """Counts of one account's movements on one day."""

    account: str = Field(validation_alias="account.number")
    account_id: int
    day: date
    scope: Literal["intraday", "statement"]
    matched: int
    waiting: int
    mt_only: int
    mx_only: int
    different: int
    held: int
    not_compared: int
    open_breaks: int
    match_rate: float | None = Field(description="From 0 to 1. Null where nothing could be judged.")


class CaseOut(Schema):
    id: int
    kind: Case.Kind
    state: Case.State
    cause: str
    title: str
    url: str = Field(description="Its page.")
    account_id: int | None
    amount: Amount | None
    currency: str
    urgency: str
    owner: str | None = Field(None, validation_alias="owner.username")
    opened_at: datetime
    due_at: datetime | None
    closed_at: datetime | None
    closing_reason: str

    @staticmethod
    def resolve_url(case: Case) -> str:
        return settings.RECON_BASE_URL + case.url

    @staticmethod
    def resolve_amount(case: Case) -> str | None:
        return None if case.amount is None or not case.currency else amount_of(case)

    @staticmethod
    def resolve_urgency(case: Case) -> str:
        return Case.Urgency(case.urgency).name.lower()
