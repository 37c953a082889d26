"""A page with every component on it, and the URLs of the product."""

from datetime import UTC, date, datetime

import plotly.graph_objects as go
from django.http import HttpResponse
from django.template import engines
from django.urls import path

from access.errors import Refused
from access.rights import Right
from reconweb.urls import urlpatterns as product
from ui import charts, tables
from ui.access import needs
from ui.actions import action, selected
from ui.lists import listing

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
PAGE = """{% extends "base.html" %}
{% block crumbs %}<a href="/">Today</a>{% endblock %}
{% block title %}Every component{% endblock %}
{% block badges %}{% badge "held" %}{% badge "mt" %}{% badge "mx" %}{% endblock %}
{% block lead %}One line on what the page is for.{% endblock %}
{% block actions %}
  {% post_button "Refuse" "/sampler/dismiss" %}
  {% confirm "Dismiss" "/sampler/dismiss" style="primary" selection=True %}They will not be sent.{% endconfirm %}
{% endblock %}
{% block content %}
{% notice "warn" %}Two movements are held.{% endnotice %}
<div class="tiles">
  {% tile "Sent" 11300 "/" note="today" %}{% tile "Held" 2 "/" tone="warn" note="oldest 3 hours" %}
  {% tile "Refused" 1 "/" tone="bad" %}{% money 123456789 "EUR" as cash %}{% tile "Cash" cash tone="good" %}
</div>
<nav class="tabs" aria-label="Views">{% tab "Open" "?show=" 3 %}{% tab "Closed" "?show=closed" %}</nav>
{% card "Rows" flush=True %}{% include "components/listing.html" %}{% endcard %}
<div class="columns">
  {% card "Facts" %}<dl class="facts"><dt>When</dt><dd>{{ noon|when }}</dd><dt>UETR</dt><dd></dd></dl>{% endcard %}
  {% card "Timeline" %}<ol class="timeline">
    {% step "Received" noon "good" %}In one file.{% endstep %}{% step "Sent" %}Not yet.{% endstep %}
  </ol>{% endcard %}
  {% card %}{% empty_state "No breaks" %}Both sources agree.{% endempty_state %}{% endcard %}
</div>
{% card "Chart" %}{% chart figure "Entries a day" %}{% endcard %}
{% endblock %}"""


class Rows(tables.Table):
    tick = tables.SelectColumn()
    day = tables.WhenColumn("Day")
    name = tables.TextColumn("Name")
    state = tables.BadgeColumn("State")
    amount = tables.MoneyColumn("Amount", direction="direction")


ROWS = [
    {"pk": pk, "day": date(2026, 3, pk), "name": name, "state": state, "amount": 1234500, "currency": currency}
    | {"direction": "debit" if pk == 2 else "credit"}
    for pk, name, state, currency in [
        (1, "<script>alert(1)</script>", "sent", "EUR"),
        (2, "=1+1", "rejected", "JPY"),
        (3, "Harbour Freight " * 20, "queued", "KWD"),
    ]
]


@needs(Right.VIEW)
def sampler(request):
    days = [row["day"] for row in ROWS]
    figure = go.Figure([go.Bar(x=days, y=[3, 5, 4], name="<a href='/x'>MT</a>", marker_color=charts.MT)])
    figure.add_scatter(x=days, y=[1, 4, 4], name="MX", line_color=charts.MX)
    context = {"listing": listing(request, Rows, ROWS), "figure": figure, "noon": NOON}
    return HttpResponse(engines["django"].from_string(PAGE).render(context, request))


@action(Right.OPERATE)
def dismiss(request, actor, now):
    if "reason" not in request.POST:
        raise Refused("Give a reason.")
    return f"{actor.name} dismissed {selected(request)}: {request.POST['reason']}"


urlpatterns = [
    path("sampler", sampler),
    path("sampler/dismiss", dismiss),
    path("forgotten", lambda request: HttpResponse("secret")),
    *product,
]
