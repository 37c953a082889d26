"""Whether a movement is sent, and if not, why."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from banks.channels import Source
from reconciliation.rules.values import Entry, Movement, Terms
from reconciliation.rules.words import Decision, Why


class Neighbours(Protocol):
    """What the account's other movements say about this one."""

    def partners(self, movement: Movement) -> list[Movement]: ...
    def sending_side(self, movement: Movement) -> set[Movement] | None: ...
    def is_repeat(self, movement: Movement) -> bool: ...
    def lookalikes(self, movement: Movement) -> Iterator[Movement]: ...
    def holder_ids(self, movement: Movement) -> Iterator[str]: ...


class Verdict(NamedTuple):
    decision: Decision
    why: Why = Why.NONE
    # The entry to publish.
    entry: Entry | None = None
    # The id of a movement that could be the same money.
    waits_for: str = ""


def decide(movement: Movement, terms: Terms, neighbours: Neighbours) -> Verdict:
    """For a movement that has not been published."""
    booked = movement.booked
    if not booked:
        withdrawn = any(link.withdrawn for link in movement.links)
        return Verdict(Decision.EXCLUDED, Why.WITHDRAWN) if withdrawn else Verdict(Decision.PENDING, Why.NOT_BOOKED)
    if why := _excluded(movement, terms, neighbours):
        return Verdict(Decision.EXCLUDED, why)
    if movement.why in (Why.RESTORED, Why.REOPENED):
        return Verdict(Decision.HELD, movement.why)

    # The side of a pair that has begun to send finishes, whatever the source is now: a fee follows its payment.
    finishing = neighbours.sending_side(movement) is not None
    by_hand = bool(movement.hand_pair) and not movement.rule
    advised = [entry for entry in booked if terms.sends(entry.channel)]
    if finishing or by_hand:
        advised += [entry for entry in booked if entry not in advised]
    if not advised:
        return Verdict(Decision.SHADOW, Why.NOT_ADVISED)
    if terms.source is None:
        during_pause = terms.switched_at is None or any(entry.seen_at >= terms.switched_at for entry in advised)
        if during_pause or movement.decision is not Decision.SHADOW:
            return Verdict(Decision.HELD, Why.PAUSED)
        return Verdict(movement.decision, movement.why)

    active = [entry for entry in advised if entry.source is terms.source] or (advised if finishing else [])
    if not active:
        on_statement = any(entry.source is terms.source for entry in booked)
        return Verdict(Decision.SHADOW, Why.NOT_ADVISED if on_statement else Why.SHADOW_ONLY)
    sound = [entry for entry in active if entry.statement.sound]
    if not sound:
        return Verdict(Decision.HELD, Why.UNSOUND)
    if terms.sends_since and not (finishing or by_hand):
        # The old source's late word counts too: it shows that the money is real, and that it never went out.
        late = (entry for one in neighbours.partners(movement) for entry in one.confirmed_by(terms.source.other))
        if all(entry.seen_at < terms.sends_since for entry in (*sound, *late)):
            return Verdict(Decision.SHADOW, Why.LEFT_BEHIND)
    if lookalike := next(neighbours.lookalikes(movement), None):
        return Verdict(Decision.HELD, Why.DOUBT, waits_for=lookalike.id)
    if holder := next(neighbours.holder_ids(movement), None):
        return Verdict(Decision.HELD, Why.HOLD, waits_for=holder)
    if may_have_gone_before_restore(movement, terms):
        return Verdict(Decision.HELD, Why.RESTORED)
    return Verdict(Decision.PUBLISHED, entry=sound[0])


def sending_sources(movement: Movement, terms: Terms) -> set[Source]:
    """The active source, if it has reported this on a channel that sends. In a pause, either may be the next."""
    sources = {entry.source for entry in movement.booked if terms.sends(entry.channel)}
    return sources & {terms.source} if terms.source else sources


def gives_way(movement: Movement, verdict: Verdict, terms: Terms) -> bool:
    """It was due to go, or to have a person decide, and now leaves the money to the other side of its pair."""
    if not movement.hand_pair or movement.dismissed or verdict.why is movement.why:
        return False
    was_due = movement.decision is Decision.HELD or bool(sending_sources(movement, terms))
    return was_due and verdict.why in (Why.SAME_MONEY, Why.SHADOW_ONLY)


def may_have_gone_before_restore(movement: Movement, terms: Terms) -> bool:
    near_lost = terms.lost_on and terms.calendar.near((movement.day, movement.lead.valued), terms.lost_on)
    return bool(terms.restoring or near_lost or movement.why is Why.RESTORED)


def _excluded(movement: Movement, terms: Terms, neighbours: Neighbours) -> Why:
    # What came while the account was blocked went another way, so unblocking must not send it.
    side = neighbours.sending_side(movement)
    came_blocked = (one.why is Why.BLOCKED for one in ([movement] if side else neighbours.partners(movement)))
    if terms.blocked or any(came_blocked):
        return Why.BLOCKED
    if side and movement not in side:
        return Why.SAME_MONEY
    if movement.dismissed:
        return Why.DISMISSED
    if movement.day < terms.publish_from:
        return Why.TOO_EARLY
    return Why.REPEAT if neighbours.is_repeat(movement) else Why.NONE
