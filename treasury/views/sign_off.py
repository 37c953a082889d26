from collections import Counter
from datetime import date, datetime, timedelta

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from access.actors import Actor
from access.rights import Right
from treasury import signing
from treasury.forms import PrepareForm, QuestionForm
from treasury.models import SignOff
from treasury.reports.tables import OpenItemTable, SignedTable
from ui.access import needs
from ui.actions import action, cleaned
from ui.lists import listing

_DAYS = 31


@needs(Right.VIEW)
def sign_offs(request: HttpRequest) -> HttpResponse:
    form = QuestionForm(request.GET, now=timezone.now())
    end = form.question().day if form.is_valid() else timezone.localdate()
    days = [end - timedelta(days=back) for back in range(1, _DAYS + 1)]
    known = SignOff.objects.filter(day__in=days).defer("positions", "open_items").in_bulk(field_name="day")
    return render(
        request, "treasury/sign_offs.html", {"rows": [(day, known.get(day)) for day in days], "end": days[-1]}
    )


@needs(Right.VIEW)
def sign_off(request: HttpRequest, day: date) -> HttpResponse:
    now, frozen = timezone.now(), SignOff.objects.filter(day=day).first()
    positions = frozen.positions if frozen else signing.positions_of(day, now)
    items = frozen.open_items if frozen else signing.open_items_of(day)
    totals = Counter[str]()
    for row in positions:
        totals[row["currency"]] += row["balance"] or 0
    context = {
        "day": day,
        "sign_off": frozen,
        "ended": day < timezone.localdate(now),
        "changed": frozen and signing.changed_accounts(frozen, now),
        "totals": sorted(totals.items()),
        "marked": sum(bool(row["marks"]) for row in positions),
        "positions": listing(request, SignedTable, signing.typed(positions), prefix="positions-", size=25),
        "items": listing(request, OpenItemTable, signing.typed(items), prefix="items-", size=25),
    }
    return render(request, "treasury/sign_off.html", context)


@action(Right.TREASURY)
def prepare(request: HttpRequest, actor: Actor, now: datetime, day: date) -> str:
    signing.prepare(day=day, actor=actor, now=now, **cleaned(PrepareForm(request.POST)))
    return "Prepared. A second person in treasury can now sign it."


@action(Right.TREASURY)
def sign(request: HttpRequest, actor: Actor, now: datetime, day: date) -> str:
    signing.sign(day=day, digest=request.POST.get("digest", ""), actor=actor, now=now)
    return "Signed. These figures and open items are frozen."
