"""Whether a movement is sent, and if not, why."""

from typing import NamedTuple, Protocol

from banks.channels import Source
from reconciliation.rules.values import Entry, Movement, Terms
from reconciliation.rules.words import Decision, Why


class Neighbours(Protocol):
    """What the account's other movements say about this one."""

    def sent_as_other(self, movement: Movement) -> bool: ...
    def in_doubt(self, movement: Movement) -> bool: ...
    def is_held(self, movement: Movement, source: Source) -> bool: ...


class Verdict(NamedTuple):
    decision: Decision
    why: Why = Why.NONE
    # The entry to publish.
    entry: Entry | None = None


def decide(movement: Movement, terms: Terms, neighbours: Neighbours) -> Verdict:
    """For a movement that has not been published."""
    booked = movement.booked
    if not booked:
        return Verdict(Decision.PENDING, Why.NOT_BOOKED)
    if why := _excluded(movement, terms, neighbours):
        return Verdict(Decision.EXCLUDED, why)

    advised = [entry for entry in booked if entry.channel in terms.channels]
    if not advised:
        return Verdict(Decision.SHADOW, Why.NOT_ADVISED)
    if terms.source is None:
        during_pause = terms.switched_at is None or any(entry.seen_at >= terms.switched_at for entry in advised)
        if during_pause or movement.decision is not Decision.SHADOW:
            return Verdict(Decision.HELD, Why.PAUSED)
        return Verdict(movement.decision, movement.why)

    active = [entry for entry in advised if entry.source is terms.source]
    if not active:
        on_statement = any(entry.source is terms.source for entry in booked)
        return Verdict(Decision.SHADOW, Why.NOT_ADVISED if on_statement else Why.SHADOW_ONLY)
    sound = [entry for entry in active if entry.statement.sound]
    if not sound:
        return Verdict(Decision.HELD, Why.UNSOUND)
    # The old source's late word counts too: it shows that the money is real, and that it never went out.
    recent = sound + movement.confirmed_by(terms.source.other)
    if terms.sends_since and all(entry.seen_at < terms.sends_since for entry in recent) and not movement.hand_pair:
        return Verdict(Decision.SHADOW, Why.LEFT_BEHIND)
    if neighbours.in_doubt(movement):
        return Verdict(Decision.HELD, Why.DOUBT)
    if neighbours.is_held(movement, terms.source):
        return Verdict(Decision.HELD, Why.HOLD)
    return Verdict(Decision.PUBLISHED, entry=sound[0])


def _excluded(movement: Movement, terms: Terms, neighbours: Neighbours) -> Why:
    # What came while the account was blocked went another way, so unblocking must not send it.
    if terms.blocked or movement.why is Why.BLOCKED:
        return Why.BLOCKED
    if movement.hand_pair and neighbours.sent_as_other(movement):
        return Why.SAME_MONEY
    if movement.dismissed:
        return Why.DISMISSED
    return Why.TOO_EARLY if movement.day < terms.publish_from else Why.NONE
