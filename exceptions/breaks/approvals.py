"""Asking a second person to allow a send that could double money, or a pair that could lose or double some."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime

from django.urls import reverse

from access import approvals
from access.actors import Actor
from access.approval_kinds import Change, Kind
from access.models import ApprovalRequest
from access.rights import Right
from banks.money import display
from exceptions.breaks import pairing, sync, wording
from exceptions.breaks.queries import channels_of, movements_by_id
from ingestion.ids import content_id
from reconciliation.models import Movement
from reconciliation.operations import decisions
from reconciliation.rollout import rollups
from reconciliation.store.books import lock_account

_MOST_LINES = 10


def request_send(*, movement: Movement, version: int, actor: Actor, reason: str, now: datetime) -> ApprovalRequest:
    account = movement.account
    terms = {"account_id": account.pk, "movement_version": version}
    subject = {"title": f"{movement}, {account} at {account.bank}", "url": movement.get_absolute_url()}
    return approvals.ask("send", key=movement.pk, terms=terms, actor=actor, reason=reason, now=now, **subject)


class Send(Kind):
    label = "Send against a hold"
    askers = (Right.OPERATE, Right.TREASURY)

    def lock(self, request: ApprovalRequest) -> None:
        lock_account(request.terms["account_id"])

    def stale(self, request: ApprovalRequest) -> str:
        same = Movement.objects.filter(pk=request.key, version=request.terms["movement_version"])
        return "" if same.exists() else "The movement has changed since it was asked for."

    def changes(self, request: ApprovalRequest, now: datetime) -> list[Change]:
        movement = Movement.objects.get(pk=request.key)
        risk = decisions.risk_of_sending(movement)
        twins = wording.sent_twins(movement, risk.movement_ids)
        lines = [
            Change("To be sent", wording.describe(movement, channels_of([movement.pk])[movement.pk]), request.url),
            Change("Not sent because", movement.get_why_display()),
        ]
        for twin in twins:
            other = "Also sent" if twin.movement.sent_from else "Also set aside"
            label, tone = (f"Likeliest twin, {twin.standing}", "warn") if twin is twins[0] else (other, "")
            lines += [
                Change(label, twin.description, twin.movement.get_absolute_url(), tone),
                Change("", twin.difference),
            ]
        if batch := wording.adds_up(movement, twins):
            lines.append(Change("Mind", batch, tone="bad"))
        if len(risk.movement_ids) > len(twins):
            # No number: it grows with each payment, and an approval is refused if these lines have changed.
            lines.append(Change("", "There are less likely ones too. The movement's page has more.", request.url))
        return [
            *lines,
            *([Change("Its message", "Does not add up", tone="bad")] if risk.unsound else []),
            *(
                [Change("Before the restore", "It may have been sent. Ask the back office.", tone="bad")]
                if risk.restored
                else []
            ),
        ]

    def carry_out(self, request: ApprovalRequest, *, requester: Actor, approver: Actor, now: datetime) -> str:
        decisions.send(movement_id=request.key, actor=requester, approver=approver, reason=request.reason, now=now)
        sync.close_ended(sync.regroup([request.terms["account_id"]], now), now)
        return "It is queued for the back office."

    def after_commit(self, request: ApprovalRequest, now: datetime) -> None:
        rollups.refresh(now=now, wait=False, batches=1)


def request_pairs(*, groups: Sequence[Mapping[str, int]], actor: Actor, reason: str, now: datetime) -> ApprovalRequest:
    """Each group maps its movements' ids to the versions that the person saw."""
    versions = {key: version for group in groups for key, version in group.items()}
    rows = list(movements_by_id(versions).values())
    first = max(rows, key=lambda movement: (movement.amount, movement.pk))
    account_ids = sorted({movement.account_id for movement in rows})
    terms = {"pairs": [list(group) for group in groups], "versions": versions, "account_ids": account_ids}
    title = f"{first}, {first.account}" if len(groups) == 1 else f"{len(groups):,} pairs"
    subject = {"key": content_id(*sorted(versions)), "title": f"{title} at {first.account.bank}"}
    url = first.get_absolute_url() if len(groups) == 1 else ""
    return approvals.ask("pair", terms=terms, actor=actor, reason=reason, now=now, url=url, **subject)


def waiting_to_pair(movement: Movement) -> ApprovalRequest | None:
    ours = ApprovalRequest.objects.waiting("pair").filter(terms__versions__has_key=movement.pk)
    return next((request for request in ours if not Pair().stale(request)), None)


class Pair(Kind):
    label = "Pair unequal sums, or lift a hold"

    def lock(self, request: ApprovalRequest) -> None:
        for account_id in request.terms["account_ids"]:
            lock_account(account_id)

    def stale(self, request: ApprovalRequest) -> str:
        versions = request.terms["versions"]
        now = dict(Movement.objects.filter(pk__in=versions).values_list("pk", "version"))
        return "" if now == versions else "One of its movements has changed since it was asked for."

    def changes(self, request: ApprovalRequest, now: datetime) -> list[Change]:
        found = pairing.previews(request.terms["pairs"])
        if refusal := next((one.refusal for one in found if one.refusal), ""):
            return [Change("Can't be paired", refusal, tone="bad")]
        lines = _one_pair(found[0]) if len(found) == 1 else _many_pairs(found, request)
        # No number: it grows with each payment, and an approval is refused if these lines have changed.
        more = Change(
            "Also sent", "Other held money, which nothing holds any more. See how much", _preview_url(request), "warn"
        )
        warnings = [Change("Ask the back office", one.set_aside, tone="bad") for one in found if one.set_aside]
        return lines + warnings[:_MOST_LINES] + [more] * bool(found[0].frees)

    def carry_out(self, request: ApprovalRequest, *, requester: Actor, approver: Actor, now: datetime) -> str:
        groups = request.terms["pairs"]
        decisions.pair_all(groups=groups, actor=requester, approver=approver, reason=request.reason, now=now)
        sync.close_ended(sync.regroup(request.terms["account_ids"], now), now)
        return "They are paired."

    def after_commit(self, request: ApprovalRequest, now: datetime) -> None:
        rollups.refresh(now=now, wait=False, batches=1)


def _preview_url(request: ApprovalRequest) -> str:
    return f"{reverse('pair_all')}?request={request.pk}"


def _one_pair(pair: pairing.Preview) -> list[Change]:
    lines = []
    for side in pair.sides:
        state = "sent" if side.sent else "not sent"
        lines.append(Change(f"{side.channel}, {state}", f"{display(side.net, pair.currency)}, credits less debits"))
        shown = side.movements[:_MOST_LINES]
        lines += (Change("", wording.describe(one, frozenset()), one.get_absolute_url()) for one in shown)
        lines += [Change("", f"And {len(side.movements) - len(shown):,} more")] * (len(side.movements) > len(shown))
    return [*lines, Change("Mind", pair.second_person, tone="bad"), Change("If approved", pair.effect)]


def _many_pairs(pairs: list[pairing.Preview], request: ApprovalRequest) -> list[Change]:
    differences = Counter(display(one.difference, one.currency) for one in pairs if one.difference)
    sent = pairing.totals(movement for one in pairs for movement in one.sends)
    largest = max(pairs, key=lambda one: one.difference)
    return [
        Change("Pairs", f"See all {len(pairs):,}, with both sums", _preview_url(request)),
        *(
            Change("Sums differ", f"by {gap} in {number:,}", tone="bad")
            for gap, number in differences.most_common(_MOST_LINES)
        ),
        *([Change("Largest difference", display(largest.difference, largest.currency))] if differences else []),
        Change("Pairs that send held money of their own", f"{sum(one.lifts_hold for one in pairs):,}"),
        Change("Sent from these pairs", sent or "Nothing", tone="warn" if sent else ""),
    ]
