"""The routes that only read."""

from datetime import date
from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from ninja import Field, Query, Router
from ninja.errors import HttpError

from banks.identifiers import normalise_account
from banks.models import Account
from exceptions.models import Case
from reconciliation.models import FormerMovement, Movement
from reconciliation.rollout.models import AccountDay
from reconciliation.rollout.parity import Parity
from reconciliation.rollout.words import Scope
from reconciliation.rules.words import WHY_LABELS
from reconweb.api.paging import Page, Paging, page
from reconweb.api.schemas import ERRORS, AccountOut, CaseOut, MovementOut, MovementState, ParityOut, Problem, Text

router = Router()


class ByAccount(Paging):
    account: Text = Field("", description="An account's number. Spaces and letter case don't matter.")

    def where(self, column: str = "account") -> Q:
        if not self.account:
            return Q()
        # Looked up first, so that the database plans for these very accounts.
        ids = list(Account.objects.filter(number=normalise_account(self.account)).values_list("pk", flat=True))
        return Q(**{f"{column}__in": ids})


class ByDay(ByAccount):
    day_from: date | None = Field(None, description="The first booking date.")
    day_to: date | None = Field(None, description="The last booking date.")

    def where(self, column: str = "account") -> Q:
        return super().where(column) & _given(day__gte=self.day_from, day__lte=self.day_to)


class MovementQuery(ByDay):
    state: MovementState | None = None


class ParityQuery(ByDay):
    scope: Scope | None = None


class CaseQuery(ByAccount):
    kind: Case.Kind | None = None
    state: Case.State | None = None


@router.get("accounts", response={200: Page[AccountOut], **ERRORS}, tags=["Accounts"])
def list_accounts(request: HttpRequest, query: Query[ByAccount]) -> Any:
    return page(request, Account.objects.filter(query.where("pk")).select_related("bank", "standing"), query, "id")


@router.get("movements", response={200: Page[MovementOut], **ERRORS}, tags=["Movements"])
def list_movements(request: HttpRequest, query: Query[MovementQuery]) -> Any:
    """In the order that they were first reported."""
    rows = Movement.objects.filter(query.where())
    if query.state:
        rows = rows.in_state(query.state)
    if query.state not in (None, "sent", "queued"):
        # True of all that is unpublished, and `why` has an index.
        rows = rows.filter(why__in=list(WHY_LABELS))
    found = page(request, rows.only("sequence"), query, "sequence", "id")
    # Only this page's rows are joined and judged.
    return found | {"items": _in_full().filter(pk__in=[row.pk for row in found["items"]]).order_by("sequence", "id")}


@router.get("movements/{id}", response={200: MovementOut, 404: Problem, **ERRORS}, tags=["Movements"])
def get_movement(request: HttpRequest, id: Text) -> Movement:
    """An id that was merged away, before it was ever sent, gives the movement that took its place."""
    merged_into = FormerMovement.objects.filter(pk=id).values_list("entry__link__movement", flat=True)
    if movement := _in_full().filter(pk=id).first() or _in_full().filter(pk=merged_into.first()).first():
        return movement
    raise HttpError(404, "No movement has this id.")


@router.get("parity", response={200: Page[ParityOut], **ERRORS}, tags=["Parity"])
def list_parity(request: HttpRequest, query: Query[ParityQuery]) -> Any:
    """How far MT and MX agreed, by account, day and scope. The workers count again every half minute."""
    rows = AccountDay.objects.filter(query.where(), _given(scope=query.scope)).select_related("account")
    return page(request, rows, query, "account_id", "day", "scope")


@router.get("cases", response={200: Page[CaseOut], **ERRORS}, tags=["Cases"])
def list_cases(request: HttpRequest, query: Query[CaseQuery]) -> Any:
    """All that needs or needed a person, oldest first."""
    rows = Case.objects.filter(query.where(), _given(kind=query.kind, state=query.state)).select_related("owner")
    return page(request, rows, query, "id")


def _in_full() -> QuerySet[Movement]:
    parity = Parity(timezone.now())
    statuses = {f"{scope}_parity": parity.status(scope) for scope in Scope}
    return Movement.objects.with_state().annotate(**statuses).select_related("account__bank")


def _given(**conditions: object) -> Q:
    return Q(**{name: value for name, value in conditions.items() if value is not None})
