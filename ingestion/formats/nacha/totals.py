"""The figures that batch and file controls state, and their proof."""

from collections.abc import Mapping
from typing import NamedTuple

from ingestion.formats.nacha.fixed_width import Layout
from ingestion.formats.nacha.framing import Line
from ingestion.formats.reasons import Reason


class Totals(NamedTuple):
    """Named as the control records name them. Amounts are in cents."""

    # Entries and addenda.
    entry_count: int = 0
    # The low ten digits of the sum of the receiving banks' numbers.
    entry_hash: int = 0
    debit_total: int = 0
    credit_total: int = 0

    @classmethod
    def stated_in(cls, control: Mapping[str, str]) -> "Totals":
        return cls(*(int(control[name]) for name in cls._fields))

    def plus(self, other: "Totals") -> "Totals":
        count, banks, debits, credits = (mine + theirs for mine, theirs in zip(self, other, strict=True))
        return Totals(count, banks % 10**10, debits, credits)

    def prove(self, control: Line, layout: Layout, *, by: str) -> None:
        """Raises unless the control states exactly these."""
        stated = Totals.stated_in(layout.read(control))
        for name, said, found in zip(self._fields, stated, self, strict=True):
            if said != found:
                raise layout.fault(
                    control, name, f"differs from the {found} of its {by}", Reason.CONTROL_TOTAL_MISMATCH
                )
