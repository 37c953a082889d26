from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from access.rights import Right
from exceptions.cases.queries import ranked
from reconweb import health
from ui.access import needs


@needs(Right.VIEW)
def today(request: HttpRequest) -> HttpResponse:
    now = timezone.now()
    return render(request, "today/today.html", {"health": health.check(now=now), "cases": ranked(now=now)[:8]})
