"""One account's movements, as far as they bear on the work in hand."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from banks.channels import Source
from ingestion.ids import content_id
from reconciliation.rules import groups
from reconciliation.rules.doubt import Sameness, Signs, compare
from reconciliation.rules.habits import PAIRING, Habit, Kind
from reconciliation.rules.hold import Outsider
from reconciliation.rules.neighbours import Neighbourhood
from reconciliation.rules.pairing import Candidates
from reconciliation.rules.precedence import MovedDates, mispaired
from reconciliation.rules.readings import Reading, read
from reconciliation.rules.repeats import Repeats
from reconciliation.rules.sending import decide, gives_way, sending_sources
from reconciliation.rules.values import Entry, Link, Movement, Origin, Terms
from reconciliation.rules.words import Decision, Rule, Why

# These wait on other movements, so news of those may release them.
WAITING_ON_OTHERS = (Why.HOLD, Why.DOUBT)
# No later news lifts these, so they outlive a merge.
_LASTING = (Why.BLOCKED, Why.RESTORED)


class Ledger:
    def __init__(
        self,
        terms: Terms,
        movements: Iterable[Movement] = (),
        pages: Mapping[tuple[str, int | None], int] | None = None,
        outsiders: Iterable[Outsider] = (),
    ) -> None:
        self.terms = terms
        self.movements: dict[str, Movement] = {}
        # What to store: the movements that changed, and those of them that were published, in order.
        self.changed: dict[str, Movement] = {}
        self.published: list[Movement] = []
        # The ids of those whose pair a channel has shown to be wrong.
        self.disproved: list[str] = []
        self.neighbours = Neighbourhood(terms, outsiders)

        self._repeats = Repeats(terms, pages or {}, self.neighbours.closed_on)
        self._candidates = Candidates(terms, self.neighbours.lists_other_side)
        self._touched: dict[str, Movement] = {}
        self._pairing_rules = sorted((h for h in terms.habits if h.kind in PAIRING), key=lambda h: h.kind != Kind.SAME)
        # For each of those rules: the movements that only its first side lists, and only its second.
        self._one_sided: dict[Habit, tuple[dict[str, Movement], ...]] = defaultdict(lambda: ({}, {}))
        self._new_pairs = 0
        for movement in movements:
            for link in movement.links:
                self._forget_reused_reference(link.entry)
                self._repeats.remember(link)
            self._file(movement)
        for movement in self.movements.values():
            self._sort_into_sides(movement)
            self._new_pairs = max(self._new_pairs, -(movement.hand_pair or 0))
        self.neighbours.note(self.movements.values())

    def add(self, entries: Sequence[Entry], statement: Origin | None = None) -> None:
        """Takes the entries of one statement, and then decides on all that they touched. An empty one is named."""
        for entry in entries:
            self._forget_reused_reference(entry)
        repeats, doubts = self._repeats.find(entries) if entries else ({}, {})
        moved = MovedDates(self._one_sided, self.terms.calendar)
        # A line that may be a repeat must not take the twin of a line that is surely new.
        for entry in sorted(entries, key=lambda entry: entry in doubts):
            if entry in repeats:
                self._repeat(entry, *repeats[entry])
                continue
            link = Link(entry)
            if entry in doubts:
                self._doubt(link, doubts[entry])
            self._repeats.remember(link)
            self._place(Movement(id=content_id("movement", entry.key), sequence=entry.id, links=[link]), moved)
        for link in self._repeats.withdrawn_by(statement or entries[0].statement):
            self._change(link, withdrawn=True)
        self.reconsider(())

    def reconsider(self, movements: Iterable[Movement]) -> None:
        """Decides afresh on these, on those that were touched, and on all that wait for a touched one."""
        self._undo_disproved_pairs()
        self._apply_rules()
        touched, self._touched = self._touched, {}
        due = {movement.id: movement for movement in movements} | touched
        for movement in self.neighbours.note(touched.values()):
            self.changed[movement.id] = due[movement.id] = movement
        due |= {movement.id: movement for movement in self.neighbours.depending_on(list(due.values()))}
        for movement in sorted(due.values(), key=lambda movement: (movement.sequence, movement.id)):
            if self.movements.get(movement.id) is movement:
                self._decide(movement)

    def touch(self, movements: Iterable[Movement]) -> None:
        """They have changed, or the rules have. `reconsider` does the rest."""
        self._touched |= {movement.id: movement for movement in movements}

    def publish(self, movement: Movement, entry: Entry) -> None:
        movement.published, movement.decision, movement.why = entry, Decision.PUBLISHED, Why.NONE
        self.neighbours.wait(movement, "")
        self.published.append(movement)
        self.changed[movement.id] = movement
        self.neighbours.note_sent(movement)

    def touch_rivals(self, movement: Movement) -> None:
        """It is out of the running, so a rule may now have one reading for the equal amounts near it."""
        unpaired = (one for both in self._one_sided.values() for side in both for one in side.values())
        equal = (one for one in unpaired if one.lead.signed == movement.lead.signed)
        self.touch([one for one in equal if self.terms.calendar.near((one.day,), (movement.day,))])

    def pair_by_hand(self, movements: Iterable[Movement], hand_pair: int | None) -> None:
        """None undoes it. Call `reconsider` after the last of several."""
        for movement in movements:
            movement.pinned = True
            self._group(movement, hand_pair, rule=None)

    def unpair(self, movement: Movement) -> Movement:
        """Parts its MT entries from its MX ones, or else its channels. Returns the new movement."""
        lead = movement.lead
        other_source = [link for link in movement.links if link.entry.source is not lead.source]
        other_channel = [link for link in movement.links if link.entry.channel != lead.channel]
        parted = self.part(movement, other_source or other_channel)
        movement.pinned = parted.pinned = True
        self.reconsider(())
        return parted

    def part(self, movement: Movement, links: list[Link]) -> Movement:
        """Moves some of its entries into a new movement. Its id stays with its leading entry."""
        parts = self._split(movement, links, movement.id)
        for one in parts:
            self._file(one)
        self.touch(parts)
        return parts[parts[0] is movement]

    def set_apart(self, repeat: Entry, of: Link) -> tuple[Movement, Link]:
        """Makes a movement of its own from an entry that was taken for a repeat."""
        of.repeats = [(entry, rule) for entry, rule in of.repeats if entry is not repeat]
        movement = Movement(id=content_id("movement", repeat.key), sequence=repeat.id, links=[Link(repeat)])
        self._file(movement)
        self.touch([self.neighbours.home[of], movement])
        return movement, movement.links[0]

    def rename(self, movement: Movement, new_id: str) -> None:
        """For one that is not published."""
        self._drop(movement)
        movement.id = new_id
        self._file(movement)
        self.touch([movement])

    def find_doubts(self, movements: Iterable[Movement]) -> None:
        """Looks for the lookalikes of movements that release 1.0 stored, which kept no record of them."""
        for link in [link for movement in movements for link in movement.links if link.entry.booked]:
            if not link.lookalikes and (other := self._repeats.lookalike_of(link)):
                self._doubt(link, other)
                self.touch([self.neighbours.home[link]])

    def apply_new_rule(self, movements: Iterable[Movement]) -> None:
        """To movements that came before it."""
        self.touch(movements)
        for habit in self._pairing_rules:
            for movement, links in mispaired(habit, list(self.movements.values()), self.terms.calendar):
                self.part(movement, links)
        self._fold_copies()
        self.reconsider(())

    def _fold_copies(self) -> None:
        """Once their channel is known to be cumulative, lines that were in doubt become plain repeats."""
        for movement in [movement for movement in self.movements.values() if movement.is_copy]:
            firsts = [self.neighbours.first_lookalike(link) for link in movement.links]
            if not movement.fixed and all(map(self._is_relisted, movement.links, firsts)):
                self._drop(movement)
                for link, first in zip(movement.links, filter(None, firsts), strict=True):
                    for entry, _ in ((link.entry, None), *link.repeats):
                        self._repeat(entry, first, Rule.REPEAT_LINE)
                    self.neighbours.home[link] = self.neighbours.home[first]

    def holders(self, movement: Movement, source: Source | None = None) -> Iterator[Movement]:
        """The loaded sent movements that could be the same money, whichever source would send this one."""
        ids = dict.fromkeys(self.neighbours.holder_ids(movement))
        return (self.movements[key] for key in ids if key in self.movements)

    def lookalikes(self, movement: Movement) -> Iterator[Movement]:
        """The sent movements that this one may only repeat."""
        return self.neighbours.lookalikes(movement)

    def is_held(self, movement: Movement, source: Source | None = None) -> bool:
        return any(self.neighbours.holder_ids(movement))

    def in_doubt(self, movement: Movement) -> bool:
        return any(self.lookalikes(movement))

    def _decide(self, movement: Movement) -> None:
        if movement.published:
            return
        verdict = decide(movement, self.terms, self.neighbours)
        if verdict.entry:
            begins_pair = movement.hand_pair and self.neighbours.sending_side(movement) is None
            self.publish(movement, verdict.entry)
            for partner in self.neighbours.partners(movement) if begins_pair else ():
                self._decide(partner)
        elif (movement.decision, movement.why, movement.waits_for) != (*verdict[:2], verdict.waits_for):
            if gives_way(movement, verdict, self.terms):
                self._reopen_other_side(movement)
            movement.decision, movement.why = verdict[:2]
            self.neighbours.wait(movement, verdict.waits_for)
            self.neighbours.set_aside.note(movement)
            self.changed[movement.id] = movement

    def _reopen_other_side(self, movement: Movement) -> None:
        """A line there may have been dismissed because this side would go. With no case, the money would be lost."""
        for other in self.neighbours.partners(movement):
            if other.why is Why.DISMISSED and self.neighbours.lists_other_side(other.listed_by, movement):
                other.dismissed, other.decision, other.why = False, Decision.HELD, Why.REOPENED
                self.changed[other.id] = other

    def _undo_disproved_pairs(self) -> None:
        """A debit that was taken for a fee may prove to be a payment. Left in its pair, it would never be sent."""
        for movement in {one.hand_pair: one for one in self._touched.values() if one.hand_pair}.values():
            if groups.is_disproved(members := self.neighbours.partners(movement)):
                for member in members:
                    self._group(member, None, rule=None)
                    self.disproved.append(member.id)

    def _apply_rules(self) -> None:
        """Again while they pair anything: one rule's pair may leave a single reading for another."""
        news = list(self._touched.values()) if self._pairing_rules else []
        while news:
            for movement in news:
                self._sort_into_sides(movement)
            news = [one for habit in self._pairing_rules for one in self._apply(habit)]

    def _apply(self, habit: Habit) -> Iterator[Movement]:
        sides = self._one_sided[habit]
        if not all(sides) or not any(key in side for key in self._touched for side in sides):
            return
        # Lines that may be repeats come second, or each would be a rival to the line that it repeats.
        for with_copies in (False, True):
            firsts, seconds = ([one for one in side.values() if with_copies or not one.is_copy] for side in sides)
            if with_copies and not any(one.is_copy for one in (*firsts, *seconds)):
                return
            for reading in read(habit, firsts, seconds, self.terms.calendar).firm:
                # Only the news is sure to have all its rivals loaded.
                if any(movement.id in self._touched for movement in reading.movements):
                    yield from self._pair_by_rule(habit, reading)

    def _pair_by_rule(self, habit: Habit, reading: Reading) -> Sequence[Movement]:
        members = reading.movements
        if habit.kind is Kind.SAME and not all(member.fixed for member in members):
            self._candidates.remove(members[0])
            self._candidates.remove(members[1])
            members = (self._merge(*members),)
            members[0].rule = members[0].rule if members[0].hand_pair else habit.id
            self._file(members[0])
            self.touch(members)
        elif any(member.hand_pair for member in members):
            return ()
        else:
            self._new_pairs += 1
            for member in members:
                self._group(member, -self._new_pairs, habit.id)
        for member in members:
            self._sort_into_sides(member)
        return members

    def side_of(self, habit: Habit, movement: Movement) -> int | None:
        """0 or 1, if only that side of the rule lists it and the rule may pair it."""
        # What a person has parted, no rule pairs again.
        parted = movement.pinned and not movement.dismissed and not movement.hand_pair
        if parted or movement.corrected or (movement.hand_pair and habit.kind is not Kind.SAME):
            return None
        number = habit.side_of(movement.listed_by)
        if number is None or not movement.hand_pair:
            return number
        # Its pair may have the other side's channel in another movement.
        return habit.side_of(frozenset().union(*(one.listed_by for one in self.neighbours.partners(movement))))

    def _sort_into_sides(self, movement: Movement) -> None:
        for habit in self._pairing_rules:
            number = self.side_of(habit, movement)
            for n, side in enumerate(self._one_sided[habit]):
                if n == number:
                    side[movement.id] = movement
                else:
                    side.pop(movement.id, None)

    def _group(self, movement: Movement, pair: int | None, rule: int | None) -> None:
        self.neighbours.remove(movement)
        movement.hand_pair, movement.rule = pair, rule
        self.neighbours.add(movement)
        self.touch([movement])

    def _repeat(self, entry: Entry, link: Link, rule: Rule) -> None:
        movement, statement = self.neighbours.home[link], entry.statement
        if statement.sound and not link.entry.statement.sound and movement.published is not link.entry:
            # The corrected message speaks for the channel from now on.
            earlier = link.entry
            self._change(link, entry=entry)
            entry = earlier
        if link.withdrawn and statement.sound:
            self._change(link, withdrawn=False)
        link.repeats.append((entry, rule))
        self._repeats.note_listing(link, statement)
        self.touch([movement])

    def _change(self, link: Link, **values: object) -> None:
        movement = self.neighbours.home[link]
        self._candidates.remove(movement)
        for name, value in values.items():
            setattr(link, name, value)
        self._candidates.add(movement)
        self.touch([movement])

    def _doubt(self, link: Link, earlier: Link) -> None:
        link.lookalikes = earlier.lookalikes = earlier.lookalikes or earlier.entry.id
        for one in (earlier, link):
            self.neighbours.note_lookalike(one)
        self.touch([self.neighbours.home[earlier]])

    def _is_relisted(self, link: Link, first: Link | None) -> bool:
        signs = Signs(cumulative=self.terms.is_cumulative(link.entry.channel))
        return bool(first and signs.cumulative and compare(link.entry, first.entry, signs) is Sameness.REPEAT)

    def _forget_reused_reference(self, entry: Entry) -> None:
        if self.terms.habits and self.terms.reuses_references(entry.channel):
            entry.bank_identifier, entry.reference_is_reused = "", True

    def _place(self, movement: Movement, moved: MovedDates | None = None, *, may_displace: bool = True) -> None:
        """Files a movement, after merging it into the best candidate, if there is one."""
        displaced = None
        offer = self._candidates.best_offer(movement, may_displace=may_displace)
        if offer and moved and moved.overrule(movement, offer):
            offer = None
        while offer:
            candidate = offer.candidate
            if offer.displaced:
                candidate, displaced = self._split(candidate, offer.displaced, movement.id)
            else:
                self._candidates.remove(candidate)
            movement = self._merge(candidate, movement)
            # The new entry may tie together two movements that had nothing in common before.
            offer = self._candidates.best_offer(movement, may_displace=False, firm_only=True)
        self._file(movement)
        self.touch([movement])
        if displaced:
            self._place(displaced, may_displace=False)

    def _split(self, movement: Movement, leaving: list[Link], cause: str) -> tuple[Movement, Movement]:
        """Returns the staying and the leaving part, neither filed. The id stays with what was published."""
        self._candidates.remove(movement)
        staying = [link for link in movement.links if link not in leaving]
        id_leaves = any(link.entry is movement.lead for link in leaving)
        movement.links, rest = (leaving, staying) if id_leaves else (staying, leaving)
        movement.rule = movement.rule if movement.hand_pair else None
        first = rest[0].entry
        other = Movement(id=content_id("movement", first.key, cause), sequence=first.id, links=rest)
        if not movement.published:
            other = replace(other, decision=movement.decision, why=movement.why, dismissed=movement.dismissed)
        return (other, movement) if id_leaves else (movement, other)

    def _merge(self, a: Movement, b: Movement) -> Movement:
        """Neither is among the candidates. Returns the one that is kept, which is not filed again yet."""
        kept, gone = sorted((a, b), key=lambda movement: (not movement.fixed, movement.sequence))
        if kept.why is Why.DISMISSED and sending_sources(gone, self.terms) - sending_sources(kept, self.terms):
            # It was dismissed while nothing would have sent it. This line may even be another payment.
            kept.dismissed, kept.decision, kept.why = False, Decision.HELD, Why.REOPENED
        kept.links = sorted(kept.links + gone.links, key=lambda link: link.entry.id)
        kept.rule = kept.rule or (None if kept.hand_pair else gone.rule)
        if gone.why in _LASTING and not kept.published and kept.why is not Why.BLOCKED:
            kept.decision, kept.why = gone.decision, gone.why
        self._unlist(gone)
        return kept

    def _drop(self, movement: Movement) -> None:
        self._candidates.remove(movement)
        self._unlist(movement)

    def _unlist(self, movement: Movement) -> None:
        self.touch(self.neighbours.waiting_for(movement))
        sides = (side for both in self._one_sided.values() for side in both)
        for register in (self.movements, self.changed, self._touched, *sides):
            register.pop(movement.id, None)
        self.neighbours.remove(movement)

    def _file(self, movement: Movement) -> None:
        self.movements[movement.id] = movement
        self._candidates.add(movement)
        self.neighbours.add(movement)
