"""One movement: where the money is, and why."""

import json
from datetime import datetime
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from access.actors import Actor
from access.rights import Right
from banks.models import Bank
from database import hooks
from outbox.models import Destination, Outage
from reconciliation.categories.queries import category_now
from reconciliation.messages.particulars import LABELS
from reconciliation.models import FormerMovement, Movement
from reconciliation.operations import decisions
from reconciliation.queries.history import History, Pair
from reconciliation.queries.payments import payments_settled_by
from reconciliation.rollout import operations
from reconciliation.rollout.words import SCOPE_LABELS
from reconciliation.rules.categories import CATEGORIES
from reconciliation.rules.ledger import WAITING_ON_OTHERS
from reconciliation.rules.words import Why
from ui.access import needs
from ui.actions import action

_MOST_LISTED = 10


@needs(Right.VIEW)
def movement(request: HttpRequest, pk: str) -> HttpResponse:
    rows = Movement.objects.with_state().select_related("account__bank", "hand_pair__rule", "matching_rule")
    movement = rows.filter(pk=pk.lower()).first()
    if movement is None:
        return _elsewhere(request, pk.lower())
    movement.category, movement.category_rule = category_now(movement)
    history = History(movement)
    outbox_message = history.publication.outbox_message if history.publication else None
    pairs = history.pairs()
    holders = decisions.risk_of_sending(movement).movement_ids if movement.why in WAITING_ON_OTHERS else []
    partners = rows.filter(hand_pair=movement.hand_pair).exclude(pk=movement.pk) if movement.hand_pair else rows.none()
    context: dict[str, Any] = {
        "movement": movement,
        "account": movement.account,
        "history": history,
        "parity": history.parity(timezone.now()),
        "pair": next((pair for pair in pairs if pair.scope == request.GET.get("scope")), _most_telling(pairs)),
        "scopes": {pair.scope: SCOPE_LABELS[pair.scope] for pair in pairs},
        "holders": sorted(rows.filter(pk__in=holders[:_MOST_LISTED]), key=lambda row: holders.index(row.pk)),
        "more_holders": max(0, len(holders) - _MOST_LISTED),
        "partners": partners,
        "unsent_partners": any(not one.sent_from and one.why != Why.SAME_MONEY for one in partners),
        "payments": payments_settled_by(movement)[:_MOST_LISTED],
        "said": history.particulars,
        "particulars": [(label, name, history.particulars.get(name)) for name, label in LABELS.items()],
        "categories": CATEGORIES,
        "outbox_message": outbox_message,
        "body": outbox_message and json.dumps(json.loads(outbox_message.body), indent=2, ensure_ascii=False),
        "outage": Outage.objects.filter(destination=Destination.BACK_OFFICE).first(),
    }
    context |= hooks.call("movement_page", movement=movement)
    context["steps"] = history.steps(context.get("posted", {}).get("steps", ()))
    return render(request, "movements/movement.html", context)


def _most_telling(pairs: list[Pair]) -> Pair | None:
    return max(pairs, key=lambda pair: any(row.is_open for row in pair.rows), default=None)


def _elsewhere(request: HttpRequest, pk: str) -> HttpResponse:
    former = FormerMovement.objects.filter(pk=pk).values_list("entry__link__movement", flat=True)
    if successor := former.first():
        messages.info(request, f"Movement {pk} turned out to be the same money as this one. That id was never sent.")
        return redirect("movement", successor)
    return render(request, "movements/unknown.html", {"id": pk}, status=404)


@action(Right.OPERATE)
def accept_difference(request: HttpRequest, actor: Actor, now: datetime, pk: str) -> str:
    bank = get_object_or_404(Bank, accounts__movements=pk)
    field, reason = request.POST.get("field", ""), request.POST.get("reason", "")
    accepted = operations.accept_difference(bank=bank, field=field, actor=actor, reason=reason, now=now)
    return f"Accepted: {accepted}. The breaks that it alone caused close within a minute."
