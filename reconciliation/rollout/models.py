from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models import Q

from banks.channels import CHANNEL_LABELS
from banks.models import Account, Bank
from reconciliation.rollout.words import BREAKS, DIFFERENCE_LABELS, SCOPE_LABELS, Status


class AcceptedDifference(models.Model):
    """A field in which this bank's MT and MX are known to differ, to no harm."""

    bank = models.ForeignKey(Bank, models.CASCADE, related_name="accepted_differences", db_index=False)
    field = models.CharField(max_length=20, choices=DIFFERENCE_LABELS)
    by = models.CharField(max_length=200)
    at = models.DateTimeField()
    reason = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["bank", "field"], name="one_acceptance_per_field")]

    def __str__(self) -> str:
        return f"{self.get_field_display()} at {self.bank}"


class FirstReport(models.Model):
    """When a channel began for an account. From then on, its source is expected."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="first_reports", db_index=False)
    channel = models.CharField(max_length=10, choices=CHANNEL_LABELS)
    day = models.DateField()
    # One grace period before it arrived: it could have carried the twin of anything reported since.
    since = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "channel"], name="one_first_report")]


class Tally(models.Model):
    """One day's parity in one scope. It can always be counted again from the movements."""

    day = models.DateField()
    scope = models.CharField(max_length=9, choices=SCOPE_LABELS)
    matched = models.PositiveIntegerField(default=0)
    waiting = models.PositiveIntegerField(default=0)
    mt_only = models.PositiveIntegerField(default=0)
    mx_only = models.PositiveIntegerField(default=0)
    different = models.PositiveIntegerField(default=0)
    held = models.PositiveIntegerField(default=0)
    not_compared = models.PositiveIntegerField(default=0)
    # A break is open, sent by hand or dismissed.
    open_breaks = models.PositiveIntegerField(default=0)
    sent_by_hand = models.PositiveIntegerField(default=0, db_default=0)
    in_mt = models.PositiveIntegerField(default=0)
    in_mx = models.PositiveIntegerField(default=0)
    sent_mt = models.PositiveIntegerField(default=0)
    sent_mx = models.PositiveIntegerField(default=0)
    # Movements that both sources reported, and the seconds by which MX came later, summed.
    pairs = models.PositiveIntegerField(default=0)
    lag = models.BigIntegerField(default=0)
    # Sums under keys that depend on the data: "total EUR mt credit", "differs uetr", "missing uetr",
    # "filled mx uetr", "entries mx".
    sums = models.JSONField(default=dict)

    COUNTS = (*map(str, Status), "open_breaks", "sent_by_hand", "in_mt", "in_mx", "sent_mt", "sent_mx", "pairs", "lag")

    class Meta:
        abstract = True

    @property
    def breaks(self) -> int:
        return sum(getattr(self, status) for status in BREAKS)

    @property
    def dismissed(self) -> int:
        return self.breaks - self.open_breaks - self.sent_by_hand

    @property
    def match_rate(self) -> float | None:
        judged = self.matched + self.breaks
        return self.matched / judged if judged else None

    def add(self, other: "Tally") -> None:
        for name in self.COUNTS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for key, number in other.sums.items():
            self.add_sum(key, number)

    def add_sum(self, key: str, number: int) -> None:
        if number:
            self.sums[key] = self.sums.get(key, 0) + number


class AccountDay(Tally):
    account = models.ForeignKey(Account, models.CASCADE, related_name="days", db_index=False)
    # When the first of its waiting movements becomes a break.
    due_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "day", "scope"], name="one_tally_per_account")]
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="tallies_waiting"),
            models.Index(fields=["day"], condition=Q(open_breaks__gt=0), name="tallies_with_breaks"),
        ]


class DayBlock(Tally):
    """One block (see `marks.BLOCK`) of a large day, so that one more movement does not have the whole day counted."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    block = models.BigIntegerField()
    due_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "day", "block", "scope"], name="one_tally_per_block")]


class BankDay(Tally):
    bank = models.ForeignKey(Bank, models.CASCADE, related_name="days")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["day", "bank", "scope"], name="one_tally_per_bank")]


class CategoryDay(models.Model):
    """How many of a bank's movements of one day have this legacy category and this one of ours."""

    bank = models.ForeignKey(Bank, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField(db_index=True)
    legacy_category = models.CharField(max_length=100)
    own_category = models.CharField(max_length=100)
    movements = models.PositiveIntegerField()
    # The day's newest `BankDay` when this was counted. A release that lacks this table writes a newer one.
    newest_tally = models.BigIntegerField(null=True)


class Standing(models.Model):
    """An account's readiness as last judged, for pages. The switch judges afresh."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="standing")
    ready = models.BooleanField()
    clean_days = models.PositiveIntegerField()
    movements = models.PositiveIntegerField()
    # The kind of the first thing that blocks it.
    obstacle = models.CharField(max_length=12, blank=True)
    evidence = models.JSONField(encoder=DjangoJSONEncoder)
    # Digests of the settings that its days were counted under, and of the day and settings that it was judged under.
    counted_under = models.CharField(max_length=32)
    judged_under = models.CharField(max_length=32)


class Rehearsal(models.Model):
    """An account's latest rehearsal, kept until what it rests on changes."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    at = models.DateTimeField()
    # A `rehearsal.summary.Summary`.
    summary = models.JSONField()
    # A digest of the settings and rules, and the newest tallies that it saw: of past days, and of any day.
    rehearsed_under = models.CharField(max_length=32)
    past_tally = models.BigIntegerField()
    any_tally = models.BigIntegerField()


class Approval(models.Model):
    """Release 1.0's requests for a second person. `access.ApprovalRequest` has copies of them, and all later ones."""

    class Kind(models.TextChoices):
        OVERRIDE = "override", "Switch to MX against red readiness"
        SEND = "send", "Send against a hold"

    class State(models.TextChoices):
        REQUESTED = "requested"
        APPROVED = "approved"
        DECLINED = "declined"
        WITHDRAWN = "withdrawn"
        STALE = "stale"

    kind = models.CharField(max_length=8, choices=Kind)
    state = models.CharField(max_length=9, choices=State, default=State.REQUESTED)
    account = models.ForeignKey(Account, models.PROTECT, related_name="approvals")
    switch_version = models.PositiveIntegerField()
    # No foreign key: a late twin may merge the movement away, and the request then goes stale.
    movement_id = models.CharField(max_length=32, blank=True)
    movement_version = models.PositiveIntegerField(null=True)
    reason = models.TextField()
    evidence = models.JSONField(encoder=DjangoJSONEncoder)
    requester = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    requested_by = models.CharField(max_length=200)
    requested_at = models.DateTimeField()
    closed_by = models.CharField(max_length=200, blank=True)
    closed_at = models.DateTimeField(null=True)
    answer = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["account", "movement_id"], condition=Q(state="requested"), name="one_open_request"
            )
        ]
