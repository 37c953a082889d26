"""The side navigation. A link shows to those whom its view lets in."""

from functools import cache
from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest
from django.urls import resolve, reverse

from access.rights import Right
from treasury.views.reports import CASH_TABS
from ui.access import Rule, allows, rule_of


class Link(NamedTuple):
    group: str
    label: str
    url_name: str
    icon: str
    # It is lit on every path under its own, and under these.
    also: tuple[str, ...] = ()


LINKS = [
    Link("", "Today", "today", "sunrise"),
    Link("Money", "Movements", "movements", "arrow-left-right", also=("/entries",)),
    Link("Money", "Payments", "payments", "receipt-text"),
    Link("Money", "Files", "files", "files", also=("/messages",)),
    Link("Migration", "Rollout", "rollout", "milestone"),
    Link("Migration", "Accounts", "accounts", "landmark"),
    Link("Migration", "Parity", "parity", "equal"),
    Link("Needs a person", "Breaks", "breaks", "unlink"),
    Link("Needs a person", "Quarantine", "quarantine", "shield-alert"),
    Link("Needs a person", "Recalls", "recalls", "phone-incoming"),
    Link("Needs a person", "Returns", "returns", "undo-2"),
    Link("Needs a person", "Approvals", "approvals", "user-check"),
    Link("Treasury", "Cash position", "cash_position", "wallet", also=tuple(f"/reports/{name}" for name in CASH_TABS)),
    Link("Treasury", "Statements", "statement_grid", "grid-3x3"),
    Link("Treasury", "Findings", "findings", "search-check"),
    Link("Treasury", "Reports", "reports", "sheet"),
    Link("Treasury", "Sign-off", "sign_offs", "signature"),
    Link("Installation", "System", "system", "activity"),
    Link("Installation", "Audit log", "audit_log", "scroll-text"),
    Link("Installation", "Admin", "admin:index", "settings"),
    *([Link("Demo", "What was sent", "demo_back_office", "flask-conical")] if settings.RECON_DEMO else []),
]


@cache
def _targets() -> list[tuple[Link, str, Rule]]:
    urls = {link: reverse(link.url_name) for link in LINKS}
    return [(link, url, rule_of(resolve(url).func) or (Right.CONFIGURE,)) for link, url in urls.items()]


def _items(request: HttpRequest) -> list[dict[str, Any]]:
    links = [(link, url) for link, url, rule in _targets() if allows(rule, request.user)]
    here = request.path.rstrip("/") + "/"
    lit = [
        (len(path), url)
        for link, url in links
        for path in (url, *link.also)
        if path == here or (path != "/" and here.startswith(path.rstrip("/") + "/"))
    ]
    return [link._asdict() | {"url": url, "active": bool(lit) and url == max(lit)[1]} for link, url in links]


def frame(request: HttpRequest) -> dict[str, Any]:
    """What base.html needs. The navigation is worked out only if the template shows it."""
    return {
        "navigation": lambda: _items(request),
        "is_demo": settings.RECON_DEMO,
        "has_back_office": bool(settings.RECON_SQS_QUEUE_URL or getattr(settings, "RECON_SNS_TOPIC_ARN", "")),
    }
