from datetime import datetime
from urllib.parse import urlencode

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from access.actors import Actor
from access.rights import Right
from reconciliation.categories import operations
from reconciliation.categories.queries import agreement
from reconciliation.models import Movement
from reconciliation.rollout.views.parity import SelectionForm
from ui.access import needs
from ui.actions import action

_MOST_LISTED = 20


@needs(Right.VIEW)
def categories(request: HttpRequest) -> HttpResponse:
    form = SelectionForm(request.GET)
    context: dict[str, object] = {"form": form}
    if form.is_valid():
        chosen = form.selection
        narrowed = {name: row.pk for name, row in (("bank", chosen.bank), ("account", chosen.account)) if row}
        where = Q(account=chosen.account) if chosen.account else Q(account__bank=chosen.bank) if chosen.bank else Q()
        # One account's movements are few enough to count. A bank's come from the stored counts.
        found = agreement(chosen.first, chosen.last, where if chosen.account else None, bank=chosen.bank)
        corrected = Movement.objects.filter(where, ~Q(corrected_category=""), day__range=(chosen.first, chosen.last))
        movements_url = f"{reverse('movements')}?{urlencode(narrowed)}"
        context |= {
            "selection": chosen,
            "form": SelectionForm(
                request.GET.dict() | narrowed | {"day_after": chosen.first, "day_before": chosen.last}
            ),
            "total": found.total,
            "days": sorted(found.by_day.items(), reverse=True),
            "disagreements": found.disagreements.most_common(_MOST_LISTED),
            "corrected": corrected.count(),
            "movements_url": movements_url,
            "period_url": f"{movements_url}&day_after={chosen.first}&day_before={chosen.last}&labelled=",
        }
    return render(request, "categories/agreement.html", context)


@action(Right.OPERATE, Right.TREASURY)
def correct_category(request: HttpRequest, actor: Actor, now: datetime, pk: str) -> str:
    said = {name: request.POST.get(name, "") for name in ("category", "reason")}
    operations.correct_category(movement_id=pk, actor=actor, now=now, **said)
    return f"The category is now {said['category']}."
