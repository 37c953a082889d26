from datetime import datetime

from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from access.actors import Actor
from access.approvals import waiting_for
from access.rights import Right
from banks.models import Account
from database.sums import ExactSum
from exceptions.cases.lists import CaseList
from exceptions.cases.queries import case_of
from exceptions.models import Case
from reconciliation.models import Movement
from reconciliation.operations import decisions
from treasury import statements_only
from treasury.models import Finding
from treasury.proofs.values import Code
from ui.access import needs
from ui.actions import action

_TWINS_SHOWN = 3

REMEDIES: dict[str, str] = {
    Code.BALANCE_MISMATCH: "Nothing on this statement is sent. Ask the bank for a corrected one.",
    Code.OPENING_MISMATCH: "Money moved that no statement lists. Ask the bank for the missing entries.",
    Code.CLOSING_MISMATCH: (
        "The cash is in doubt. Compare their lines, and ask the bank. If one format always books later than the other, "
        "approve the matching rule that says so."
    ),
    Code.SEQUENCE_GAP: "Look in the quarantine for the statement in between. If it is not there, ask the bank for it.",
    Code.MISSING_PAGE: "Look in the quarantine for the page. If it is not there, ask the bank for the statement again.",
    Code.MISSING_STATEMENT: "Look in the quarantine, and at the System page. If all is well, ask the bank for it.",
    Code.NOT_ADVISED: (
        "The bank booked it, but this source's intraday reports never had it. The other source may have reported it. "
        "The movement shows whether it was sent."
    ),
    Code.NOT_BOOKED: "The back office may have money that the bank did not book. Ask the bank.",
}


class Findings(CaseList):
    kind, title = Case.Kind.FINDING, "Findings"
    lead = "What is wrong with the banks' statements. A finding closes by itself when a late file puts it right."
    empty_title = "Every statement is proved"
    empty_hint = "A finding opens when a statement is missing, does not add up, or differs from the day's reports."


@needs(Right.VIEW)
def finding(request: HttpRequest, key: str) -> HttpResponse:
    found = Finding.objects.select_related("account__bank").filter(pk=key).first()
    case = case_of(Case.Kind.FINDING, key)
    if not found and not case:
        raise Http404
    movement = found and Movement.objects.with_state().filter(pk=found.movement_id).first()
    sendable = found and movement and found.code == Code.NOT_ADVISED and decisions.can_be_sent(movement)
    risk = decisions.risk_of_sending(movement) if movement and sendable else None
    twins = risk.movement_ids[:_TWINS_SHOWN] if risk else []
    sent = Movement.objects.in_bulk(twins)
    context = {
        "finding": found,
        "case": case,
        "remedy": found and REMEDIES[found.code],
        "movement": movement,
        "sendable": sendable,
        "risk": risk,
        "twins": [sent[key] for key in twins if key in sent],
        "asked": movement and waiting_for("send", movement.pk),
    }
    return render(request, "treasury/finding.html", context)


@needs(Right.VIEW)
def only_statements(request: HttpRequest, pk: int) -> HttpResponse:
    account = get_object_or_404(Account.objects.select_related("bank"), pk=pk)
    if (case := case_of(Case.Kind.FINDING, statements_only.case_key(pk))) is None:
        raise Http404
    sums = {f"{side}s": ExactSum("amount", filter=Q(direction=side)) for side in ("credit", "debit")}
    figures = statements_only.unsent(account).aggregate(count=Count("pk"), **sums)
    context = {"account": account, "case": case, "affected": statements_only.affected([pk])}
    return render(request, "treasury/statements_only.html", context | {key: n or 0 for key, n in figures.items()})


@action(Right.CONFIGURE)
def let_statements_send(request: HttpRequest, actor: Actor, now: datetime, pk: int) -> str:
    account, reason = get_object_or_404(Account, pk=pk), request.POST.get("reason", "")
    statements_only.let_statements_send(account_id=account.pk, actor=actor, reason=reason, now=now)
    return "Its statements send now."
