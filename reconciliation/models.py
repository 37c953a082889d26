import json

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models import Case, F, Func, Q, Value, When
from django.db.models.functions import Cast
from django.urls import reverse

from banks import money
from banks.channels import CHANNEL_LABELS, SETTING_LABELS, SOURCE_LABELS, Source
from banks.models import Account, Bank
from ingestion.ids import content_id
from ingestion.models import Direction, Entry
from outbox.models import OutboxMessage
from reconciliation.rules.categories import CATEGORIES
from reconciliation.rules.habits import PAIRING, Habit
from reconciliation.rules.words import RULE_LABELS, WHY_LABELS, WHYS_OF, Decision

CATEGORY_CHOICES = [(category, category) for category in CATEGORIES]
# Ends the clues of a movement that is in the clue index: see `store.crowds`.
INDEXED_MARK = " indexed"
# With `endswith`, which takes a parameter, SQLite would not use the indexes that have this condition.
_ENDS_IN_MARK = f"(SUBSTR(%(expressions)s, LENGTH(%(expressions)s) - {len(INDEXED_MARK) - 1}) = '{INDEXED_MARK}')"
CLUES_INDEXED = Q(Func(F("clues"), template=_ENDS_IN_MARK, output_field=models.BooleanField()))


class CategoryRule(models.Model):
    """The first rule, by position, whose every filled condition holds gives a movement its category."""

    position = models.PositiveIntegerField(help_text="Lower positions are tried first.")
    name = models.CharField(max_length=100)
    category = models.CharField(max_length=20, choices=CATEGORY_CHOICES)
    enabled = models.BooleanField(default=True)
    account = models.ForeignKey(Account, models.PROTECT, null=True, blank=True, related_name="+")
    sender_bic = models.CharField("sender BIC starts with", max_length=11, blank=True)
    direction = models.CharField(max_length=6, choices=Direction, blank=True)
    counterparty = models.CharField(
        "counterparty contains", max_length=140, blank=True, help_text="Its name, account or BIC."
    )
    transaction_code = models.CharField("transaction code contains", max_length=40, blank=True)
    text = models.CharField("text contains", max_length=140, blank=True, help_text="Its remittance or reference.")
    returns_only = models.BooleanField(
        default=False, help_text="A reversal, a return reason, or a return's transaction code."
    )

    class Meta:
        ordering = ["position", "id"]

    def __str__(self) -> str:
        return self.name


class MatchingRule(models.Model):
    """One version of a statement about a bank's habit. What it says never changes: an edit is a new version."""

    class State(models.TextChoices):
        PROPOSED = "proposed"
        ACTIVE = "active"
        WITHDRAWN = "withdrawn"
        DECLINED = "declined"

    class Family(models.TextChoices):
        MATCHING = "matching"
        CATEGORY = "category"

    family = models.CharField(max_length=10, choices=Family, default=Family.MATCHING)
    bank = models.ForeignKey(Bank, models.PROTECT, null=True, related_name="matching_rules")
    # Empty for all the bank's accounts.
    account = models.ForeignKey(Account, models.PROTECT, null=True, related_name="+")
    # From its bank, its account and what it says, so that a restored database gives it the same one.
    key = models.CharField(max_length=32, db_index=True)
    says = models.JSONField()
    sentence = models.TextField()
    version = models.PositiveIntegerField(default=1)
    replaces = models.ForeignKey("self", models.PROTECT, null=True, related_name="replaced_by")
    state = models.CharField(max_length=9, choices=State, default=State.PROPOSED)
    # How it did on the bank's files, and whether that is good enough to activate it.
    trial = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    passed = models.BooleanField(default=False)
    proposed_at = models.DateTimeField()
    # Empty where the product proposed it.
    proposed_by = models.CharField(max_length=200, blank=True)
    activated_at = models.DateTimeField(null=True)
    activated_by = models.CharField(max_length=200, blank=True)
    approved_by = models.CharField(max_length=200, blank=True)
    ended_at = models.DateTimeField(null=True)
    ended_by = models.CharField(max_length=200, blank=True)
    # While the bank goes against an active rule: since when, and the cases.
    misfit = models.JSONField(null=True)

    TONES = {"Proposed": "info", "Failed its trial": "warn", "Active": "good", "No longer fits": "bad"}

    def __str__(self) -> str:
        return f"Rule {self.pk}" + (f", version {self.version}" if self.version > 1 else "")

    def get_absolute_url(self) -> str:
        return reverse("matching_rule", args=[self.pk])

    @property
    def scope(self) -> str:
        return f"{self.account} at {self.bank}" if self.account else str(self.bank or "the categories of all banks")

    @property
    def standing(self) -> str:
        failed = self.state == self.State.PROPOSED and not self.passed
        return "No longer fits" if self.misfit else "Failed its trial" if failed else self.get_state_display()

    @property
    def tone(self) -> str:
        return self.TONES.get(self.standing, "plain")

    @property
    def pairs(self) -> bool:
        return self.says.get("kind") in PAIRING

    def content_key(self) -> str:
        bic = self.bank.bic if self.bank else ""
        return content_id("rule", self.family, bic, str(self.account or ""), json.dumps(self.says, sort_keys=True))

    def follow(self, earlier: "MatchingRule | None") -> None:
        self.replaces, self.version = earlier, earlier.version + 1 if earlier else 1

    def covers(self, account: Account) -> bool:
        in_currency = self.says.get("currency", account.currency) == account.currency
        return self.bank_id == account.bank_id and self.account_id in (None, account.pk) and in_currency

    @property
    def habit(self) -> Habit:
        return Habit(**self.says, id=self.pk or 0)


class HandPair(models.Model):
    """Movements that are the same money told in different channels, by a person's word or by a matching rule."""

    by = models.CharField(max_length=200)
    at = models.DateTimeField()
    reason = models.TextField()
    rule = models.ForeignKey(MatchingRule, models.PROTECT, null=True, related_name="+", db_index=False)


def index_key(column: str) -> Func:
    """SQLite uses an index on this only if the constants are in the SQL, not parameters."""
    return Func(F(column), template="UPPER(SUBSTR(%(expressions)s, 1, 35))", output_field=models.TextField())


def account_key(column: str) -> Func:
    """What the indexes on references hold, such as `17:INV-2026`. One list of these searches many accounts."""
    # The keywords are in the order that a migration writes them, or Django would take the index for changed.
    parts = Cast("account", models.TextField()), index_key(column)
    return Func(*parts, arg_joiner=" || ':' || ", output_field=models.TextField(), template="(%(expressions)s)")


_UNSENT = Q(publication__outbox_message__state__in=[OutboxMessage.State.WAITING, OutboxMessage.State.REFUSED])


class MovementQuerySet(models.QuerySet["Movement"]):
    def with_state(self) -> "MovementQuerySet":
        """Adds `state`: sent, queued, held, shadow, excluded or pending."""
        return self.annotate(
            state=Case(
                When(~Q(decision=Decision.PUBLISHED), then=F("decision")),
                When(_UNSENT, then=Value("queued")),
                default=Value("sent"),
            )
        )

    def in_state(self, state: str) -> "MovementQuerySet":
        if state == "sent":
            return self.filter(publication__outbox_message__state=OutboxMessage.State.SENT)
        # By `why`, which has an index.
        return self.filter(_UNSENT) if state == "queued" else self.filter(why__in=WHYS_OF[state])


class Movement(models.Model):
    """The real debit or credit. It is written under its account's lock, by `store.save` and by `decisions.pin`."""

    id = models.CharField(primary_key=True, max_length=32)
    # The primary key of its first entry: the order in which movements appeared.
    sequence = models.BigIntegerField(db_index=True)
    account = models.ForeignKey(Account, models.PROTECT, related_name="movements", db_index=False)
    amount = models.BigIntegerField()
    currency = models.CharField(max_length=3)
    direction = models.CharField(max_length=6, choices=Direction)
    version = models.PositiveIntegerField(default=1)

    # The best of what its entries say: the published entry first, then the others.
    reversal = models.BooleanField()
    value_date = models.DateField()
    # The booking date, or the value date where no entry gives one.
    day = models.DateField()
    reference = models.TextField(blank=True)
    bank_reference = models.TextField(blank=True)
    uetr = models.TextField("UETR", blank=True)
    counterparty = models.TextField(blank=True)
    remittance = models.TextField(blank=True)
    category = models.CharField(max_length=100, choices=CATEGORY_CHOICES)
    category_rule = models.CharField(max_length=100)
    # What the legacy categoriser said, what our own rules say, and what a person says that it should have been.
    legacy_category = models.CharField(max_length=100, blank=True, db_default="", default="")
    own_category = models.CharField(max_length=100, blank=True, db_default="", default="")
    corrected_category = models.CharField(max_length=100, blank=True, db_default="", default="")
    # What any of its entries says. See `ingestion.searching`.
    searchable = models.TextField(blank=True, default="")

    decision = models.CharField(max_length=9, choices={d.value: d.value for d in Decision})
    why = models.CharField(max_length=12, choices=WHY_LABELS, blank=True)
    sent_from = models.CharField(max_length=2, choices=SOURCE_LABELS, blank=True)
    # `sent_from` again, until the other source has reported it during the day too.
    open_from = models.CharField(max_length=2, blank=True)

    # When each source's first booked report of it arrived, during the day and on a statement.
    first_seen_at = models.DateTimeField(db_index=True)
    mt_intraday_at = models.DateTimeField(null=True)
    mx_intraday_at = models.DateTimeField(null=True)
    mt_statement_at = models.DateTimeField(null=True)
    mx_statement_at = models.DateTimeField(null=True)
    # The fields in which MT and MX really differ, with spaces between. Expected loss is left out.
    intraday_differences = models.CharField(max_length=100, blank=True)
    statement_differences = models.CharField(max_length=100, blank=True)

    # A person closed its break. If it was not published by then, it never will be.
    dismissed = models.BooleanField(default=False)
    # A person has acted on it, so better evidence no longer splits it or merges it away.
    pinned = models.BooleanField(default=False)
    hand_pair = models.ForeignKey(HandPair, models.PROTECT, null=True, related_name="movements", db_index=False)
    # From `rules.clues`, with spaces between.
    clues = models.TextField(default="")
    clues_version = models.PositiveSmallIntegerField(db_default=1, default=1)
    # The approved rule that paired it.
    matching_rule = models.ForeignKey(MatchingRule, models.PROTECT, null=True, related_name="+", db_index=False)

    # What the hold needs to know without loading it: see `store.footprints`. Release 1.0 leaves `listed_by` at 0.
    listed_by = models.IntegerField(db_default=0, default=0)
    mt_closed_on = models.DateField(null=True)
    mx_closed_on = models.DateField(null=True)
    # While it is held: one movement that it could be. It is decided again when that one changes.
    waits_for = models.CharField(max_length=32, blank=True, db_default="", default="")

    objects = MovementQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["amount", "value_date"], name="movements_by_value_date"),
            models.Index(fields=["amount", "day"], name="movements_by_amount"),
            models.Index(
                fields=["amount", "account", "day"], condition=~CLUES_INDEXED, name="movements_to_read_by_day"
            ),
            models.Index(
                fields=["amount", "account", "value_date"],
                condition=~CLUES_INDEXED & ~Q(value_date=F("day")),
                name="movements_to_read_by_value",
            ),
            models.Index(fields=["account", "day"], name="movements_by_account"),
            models.Index(fields=["day"], name="movements_by_day"),
            models.Index(fields=["why", "account"], name="movements_unsent"),
            models.Index(fields=["account", "open_from", "day"], name="movements_open"),
            models.Index(fields=["hand_pair"], condition=Q(hand_pair__isnull=False), name="movements_paired_by_hand"),
            models.Index(
                fields=["uetr"], opclasses=["text_pattern_ops"], condition=~Q(uetr=""), name="movements_by_uetr"
            ),
            models.Index(fields=["account", "decision", "listed_by", "day"], name="movements_listed_by_day"),
            models.Index(fields=["account", "decision", "listed_by", "value_date"], name="movements_listed_by_value"),
            models.Index(fields=["account", "waits_for", "why"], name="movements_waiting"),
            models.Index(account_key("reference"), name="movements_by_reference"),
            models.Index(account_key("bank_reference"), name="movements_by_bank_reference"),
            models.Index(
                fields=["matching_rule", "day"], condition=Q(matching_rule__isnull=False), name="movements_by_rule"
            ),
            models.Index(
                fields=["day", "account", "legacy_category", "own_category"],
                condition=~Q(legacy_category=""),
                name="movements_with_legacy_category",
            ),
            models.Index(fields=["day"], condition=~Q(corrected_category=""), name="movements_with_fixed_category"),
        ]

    def __str__(self) -> str:
        return f"{money.display(self.amount, self.currency)} {self.direction} on {self.day}"

    def get_absolute_url(self) -> str:
        return reverse("movement", args=[self.pk])

    @property
    def sources(self) -> list[Source]:
        """Those that have reported it as booked."""
        return [s for s in Source if getattr(self, f"{s}_intraday_at") or getattr(self, f"{s}_statement_at")]


class IndexedClue(models.Model):
    """One clue of a movement in a crowd of equal amounts, under one of its dates. See `store.crowds`."""

    movement = models.ForeignKey(Movement, models.CASCADE, related_name="+", db_constraint=False)
    # Two numbers in each, so that any database reads the index in order: account and clue; date and `listed_by`.
    clue = models.BigIntegerField()
    shelf = models.BigIntegerField()
    sequence = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["clue", "shelf", "-sequence"], name="clues_newest_first")]


class FormerMovement(models.Model):
    """An id that went when two movements turned out to be one. Its first entry shows where the money is now."""

    id = models.CharField(primary_key=True, max_length=32)
    entry = models.ForeignKey(Entry, models.PROTECT, related_name="+", db_index=False)


class Link(models.Model):
    """An entry's place in its movement, and the rule that put it there."""

    entry = models.OneToOneField(Entry, models.PROTECT, primary_key=True, related_name="link")
    movement = models.ForeignKey(Movement, models.DO_NOTHING, related_name="links")
    channel = models.CharField(max_length=10, choices=CHANNEL_LABELS)
    rule = models.CharField(max_length=24, choices=RULE_LABELS)
    repeat = models.BooleanField()
    seen_at = models.DateTimeField()
    # Shared by the lines of one channel that may be one payment listed twice. It is the first one's entry id.
    lookalikes = models.BigIntegerField(null=True)
    # A corrected statement no longer has this line.
    withdrawn = models.BooleanField(db_default=False, default=False)

    class Meta:
        indexes = [models.Index(fields=["lookalikes"], condition=Q(lookalikes__isnull=False), name="links_in_doubt")]


class Publication(models.Model):
    """Its primary key is the promise: one publication per movement."""

    movement = models.OneToOneField(Movement, models.PROTECT, primary_key=True, related_name="publication")
    entry = models.OneToOneField(Entry, models.PROTECT, related_name="+")
    outbox_message = models.OneToOneField(OutboxMessage, models.PROTECT, related_name="publication")
    at = models.DateTimeField()
    # Empty where the rules sent it.
    by = models.CharField(max_length=200, blank=True)
    # Whether the archive has it. It is not delivered before.
    journalled = models.BooleanField(db_default=False, default=False)

    class Meta:
        indexes = [models.Index(fields=["outbox_message"], condition=Q(journalled=False), name="not_journalled")]


class Correction(models.Model):
    """An entry in the opposite direction that undoes a sent one. The unique key makes that at most once."""

    id = models.CharField(primary_key=True, max_length=32)
    movement = models.OneToOneField(Movement, models.PROTECT, related_name="correction")
    outbox_message = models.OneToOneField(OutboxMessage, models.PROTECT, related_name="correction")
    at = models.DateTimeField()
    by = models.CharField(max_length=200)
    approved_by = models.CharField(max_length=200)
    reason = models.TextField()
    journalled = models.BooleanField(default=False)


class Restore(models.Model):
    """While one has not finished, the rules send nothing."""

    began_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)


class LostPublication(models.Model):
    """What the archive says was sent, and a restored database has no entry for yet. Money near it waits."""

    id = models.CharField(primary_key=True, max_length=32)
    account_number = models.CharField(max_length=64, db_index=True)
    day = models.DateField()
    message_key = models.CharField(max_length=32, default="")
    # When it was sent, and its place among those sent at that time.
    at = models.DateTimeField(null=True)
    position = models.PositiveIntegerField(default=0)
    # A `journal.writing.Sent`.
    note = models.JSONField()


class Mark(models.Model):
    """A day to work out again: see `reconciliation.marks`. With no unique key, marking never waits for a reader."""

    reader = models.CharField(max_length=10)
    account = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    day = models.DateField()
    # Empty for the whole day.
    block = models.BigIntegerField(null=True)
    channel = models.CharField(max_length=10, blank=True)


class Switch(models.Model):
    """The history of an account's source, with the evidence as it stood."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="switches")
    old_source = models.CharField(max_length=6, choices=SETTING_LABELS)
    new_source = models.CharField(max_length=6, choices=SETTING_LABELS)
    at = models.DateTimeField()
    by = models.CharField(max_length=200)
    approved_by = models.CharField(max_length=200, blank=True)
    reason = models.TextField()
    forced = models.BooleanField(default=False)
    evidence = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    sent = models.PositiveIntegerField()
    held = models.PositiveIntegerField()
    left = models.PositiveIntegerField()

    class Meta:
        verbose_name_plural = "switches"
        ordering = ["-id"]
