"""What a person may do to movements, and when that takes a second person. `operations.decisions` stores it."""

from collections.abc import Sequence
from typing import NamedTuple

from access.errors import Refused
from reconciliation.rules import groups
from reconciliation.rules.evidence import likeness
from reconciliation.rules.identity import share_reference
from reconciliation.rules.ledger import Ledger
from reconciliation.rules.sending import may_have_gone_before_restore
from reconciliation.rules.values import Entry, Movement
from reconciliation.rules.words import WHY_LABELS, Why

NEVER_BY_HAND = (Why.NOT_BOOKED, Why.BLOCKED, Why.SAME_MONEY, Why.TOO_EARLY, Why.WITHDRAWN)
# An approver reads this many of the sent movements that could be the same money.
MOST_SHOWN = 20


class NeedsSecondPerson(Refused):
    pass


class Risk(NamedTuple):
    """Why sending a movement by hand needs a second person."""

    # Sent movements that could be the same money, the likeliest first.
    movement_ids: list[str]
    unsound: bool
    # It may have been sent before a restore.
    restored: bool = False
    # The entry that would go.
    entry: Entry | None = None

    def __bool__(self) -> bool:
        return bool(self.movement_ids) or self.unsound or self.restored


class PairRisk(NamedTuple):
    """Why pairing movements needs a second person, or is refused."""

    refusal: str = ""
    # The ids on each side, and each side's credits less its debits.
    sides: tuple[list[str], ...] = ()
    sums: tuple[int, ...] = ()
    # One of them is held, and would go.
    lifts_hold: bool = False
    # The ids of those that would go.
    sends: tuple[str, ...] = ()
    # The ids of held movements outside all the pairs that would go too, once all the pairs are made.
    frees: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return len(set(self.sums)) > 1 or self.lifts_hold or bool(self.frees)


def risk_of_sending(ledger: Ledger, movement: Movement) -> Risk:
    if movement.published or not movement.booked:
        return Risk([], False)
    entry = max(movement.booked, key=lambda one: (one.statement.sound, one.source is ledger.terms.source, one.intraday))
    lookalikes = [other.id for other in ledger.lookalikes(movement)]
    holders = sorted(ledger.holders(movement), key=lambda sent: _unlikeness(sent.lead, entry))
    ids = dict.fromkeys([*lookalikes, *(sent.id for sent in holders), *ledger.neighbours.holder_ids(movement)])
    restored = may_have_gone_before_restore(movement, ledger.terms)
    return Risk(list(ids)[:MOST_SHOWN], not entry.statement.sound, restored, entry)


def _unlikeness(sent: Entry, entry: Entry) -> tuple[object, ...]:
    difference, days = abs(sent.signed - entry.signed), abs((sent.day - entry.day).days)
    return not share_reference(sent, entry), bool(difference), -max(likeness(sent, entry), 0), difference, days, sent.id


def send(ledger: Ledger, movement: Movement, *, approved: bool) -> Risk:
    ledger.reconsider(())
    if movement.published:
        raise Refused("This movement has been published already.")
    if movement.why in NEVER_BY_HAND:
        raise Refused(f"This movement cannot be sent. {WHY_LABELS[movement.why]}.")
    if ledger.terms.source is None:
        raise Refused("The account is paused. Give it a source first.")
    if ledger.terms.restoring:
        raise Refused("A restore has not finished. Run ingest_archive to its end first.")
    risk = risk_of_sending(ledger, movement)
    if risk and not approved:
        raise NeedsSecondPerson("This could send the same money twice, so a second person has to approve it.")
    assert risk.entry
    movement.dismissed, movement.sent_by_hand = False, True
    ledger.publish(movement, risk.entry)
    ledger.touch([movement])
    ledger.reconsider(())
    return risk


def dismiss(ledger: Ledger, movements: Sequence[Movement]) -> None:
    for movement in movements:
        movement.dismissed = movement.pinned = True
    ledger.touch(movements)
    ledger.reconsider(())


def risk_of_pairing(ledger: Ledger, movements: Sequence[Movement]) -> PairRisk:
    sides = groups.sides(movements)
    sent = [side for side in sides if any(movement.published for movement in side)]
    if any(movement.corrected for movement in movements):
        way_out = "If the back office has the money from one side, dismiss what is left of the other."
        return PairRisk(f"One of these was corrected, so they can't be paired. {way_out}")
    if any(movement.hand_pair or not movement.booked for movement in movements):
        return PairRisk("Only booked movements that are not paired yet can be paired.")
    if len(sides) < 2:
        return PairRisk("One channel lists these as separate lines. Choose movements of two different channels.")
    if len(sides) > 2:
        return PairRisk("A pair has two sides, and these are in three channels that have no line in common.")
    if len(sent) > 1:
        return PairRisk("Both sides have been sent. If they are the same money, ask for a correction on the tie-out.")
    may_go = sent[0] if sent else [one for one in movements if one.confirmed_by(ledger.terms.source or one.lead.source)]
    lifts = any(not one.published and ledger.neighbours.pairing_would_free(one, movements) for one in may_go)
    ids = tuple([movement.id for movement in side] for side in sides)
    return PairRisk(sides=ids, sums=tuple(map(groups.net, sides)), lifts_hold=lifts)


def pair(ledger: Ledger, movements: Sequence[Movement], pair_id: int, *, approved: bool) -> PairRisk:
    """Call `ledger.reconsider` after the last of several."""
    risk = risk_of_pairing(ledger, movements)
    if risk.refusal:
        raise Refused(risk.refusal)
    if risk and not approved:
        why = "This would send money that is held" if risk.lifts_hold else "The two sides add up to different amounts"
        raise NeedsSecondPerson(f"{why}, so a second person has to approve it.")
    ledger.pair_by_hand(movements, pair_id)
    return risk


def unpair(ledger: Ledger, movement: Movement) -> list[Movement]:
    """Returns the parts. What comes loose meets the hold."""
    if movement.hand_pair:
        parts = ledger.neighbours.partners(movement)
        ledger.pair_by_hand(parts, None)
        ledger.reconsider(())
        return parts
    if len({entry.channel for entry in movement.booked}) < 2:
        raise Refused("This movement is not paired.")
    return [movement, ledger.unpair(movement)]


def correct(ledger: Ledger, movement: Movement) -> None:
    if not movement.published:
        raise Refused("Only money that was sent can be corrected.")
    if movement.corrected:
        raise Refused("This entry has been corrected already.")
    movement.corrected = movement.pinned = True
    ledger.touch([movement])
    ledger.touch_rivals(movement)
    ledger.reconsider(())
