"""The rule that makes the switch safe when matching fails.

Money that one source has sent may come from the other with a fee netted, a date moved or a batch split.
So a movement waits while a sent one from the other source could be the same money.
"""

from itertools import product

from banks.channels import Source
from reconciliation.rules.evidence import WINDOW_DAYS, best_match, shared_identifiers
from reconciliation.rules.values import Entry, Movement


def open_from(movement: Movement) -> Source | None:
    """The source that sent it, until the other one has confirmed it beyond doubt."""
    if movement.published is None or movement.hand_pair:
        return None
    source = movement.published.source
    twins = [entry for entry in movement.confirmed_by(source.other) if entry.intraday]
    found = best_match(twins, [entry for entry in movement.booked if entry.source is source])
    return None if found and not found.provisional else source


def holds(sent: Movement, movement: Movement) -> bool:
    """Whether `sent`, which is open, could be the same money as `movement`, which the other source would send."""
    first, second = sent.lead, movement.lead
    if first.direction != second.direction or movement.hand_pair or not _near(sent.booked, movement.booked):
        return False
    # One source reporting both shows that they are two.
    if _reports_both(first.source, known=sent, other=movement):
        return False
    if not _reports_both(first.source.other, known=movement, other=sent):
        return True
    # Its twin may have been paired by chance. A shared identifier says more than that pair does.
    twins = sent.confirmed_by(first.source.other)
    by_chance = not any(shared_identifiers(first, twin) for twin in twins)
    return by_chance and any(shared_identifiers(first, entry) for entry in movement.booked)


def _reports_both(source: Source, *, known: Movement, other: Movement) -> bool:
    """`source` has reported `known`. A statement may lump what was advised singly, so alone it proves less."""
    reports = other.confirmed_by(source)
    if any(entry.intraday for entry in reports):
        return True
    listed = any(not entry.intraday for entry in known.confirmed_by(source))
    return any(listed or entry.statement.date < known.day for entry in reports)


def _near(ours: list[Entry], theirs: list[Entry]) -> bool:
    days = ({day for entry in side for day in (entry.valued, entry.day)} for side in (ours, theirs))
    return any(abs((a - b).days) <= WINDOW_DAYS for a, b in product(*days))
