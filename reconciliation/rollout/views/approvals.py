from datetime import datetime
from typing import Any

import django_filters as filters
from django.http import HttpRequest

from access.actors import Actor
from access.rights import Right
from reconciliation.rollout import approvals, rollups
from reconciliation.rollout.models import Approval
from ui import tables
from ui.actions import action
from ui.filters import SearchFilter
from ui.lists import ListPage


class ApprovalTable(tables.Table):
    requested_at = tables.WhenColumn("Asked")
    kind = tables.Column("For")
    account = tables.LinkColumn("Account", css="wrap")
    movement_id = tables.Column("Movement", visible=False)
    requested_by = tables.Column("By")
    reason = tables.TextColumn("Reason")
    state = tables.BadgeColumn("Outcome", tones={"declined": "bad", "stale": "plain"})
    closed_by = tables.Column("Closed by")
    closed_at = tables.Column("Closed", visible=False)
    answer = tables.TextColumn("Answer")

    class Meta:
        row_attrs = {"id": lambda record: f"request-{record.pk}"}


class ApprovalFilter(filters.FilterSet):
    q = SearchFilter("account__number", "requested_by", "closed_by", "reason", placeholder="Account, person or reason")


class Approvals(ListPage):
    right, title, template_name = Right.VIEW, "Approvals", "rollout/approvals.html"
    lead = "Going live against red readiness, sending against a hold and returning money need a second person."
    table_class, filterset_class = ApprovalTable, ApprovalFilter
    queryset = Approval.objects.exclude(state=Approval.State.REQUESTED).select_related("account").order_by("-id")
    empty_title = "No request has been answered yet"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        waiting = Approval.objects.waiting().select_related("account__bank", "account__standing").order_by("id")
        return super().get_context_data(waiting=waiting, **context)


@action(Right.APPROVE)
def approve(request: HttpRequest, actor: Actor, now: datetime, pk: int) -> str:
    approval = approvals.approve(approval_id=pk, actor=actor, now=now)
    rollups.refresh(now=now, wait=False, batches=1)
    if approval.kind == Approval.Kind.SEND:
        return f"Approved. {approval.evidence['movement']} is queued for the back office."
    return f"Approved. {approval.account} is now on MX."


@action(Right.APPROVE)
def decline(request: HttpRequest, actor: Actor, now: datetime, pk: int) -> str:
    approvals.decline(approval_id=pk, actor=actor, reason=request.POST.get("reason", ""), now=now)
    return "Declined."


@action(Right.OPERATE, Right.TREASURY)
def withdraw(request: HttpRequest, actor: Actor, now: datetime, pk: int) -> str:
    approvals.withdraw(approval_id=pk, actor=actor, now=now)
    return "Withdrawn."
