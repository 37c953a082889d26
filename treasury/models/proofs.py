"""Statements as they were proved, and what was found wrong with them."""

from datetime import date, datetime

from django.db import models
from django.db.models import Exists, F, OuterRef, Q, Subquery
from django.urls import reverse
from django.utils import timezone

from banks.channels import SOURCE_LABELS
from banks.models import Account, Bank
from exceptions.models import Case
from ingestion.models import Statement
from treasury.proofs.values import CODE_LABELS, Code


class QuietAccount(models.Model):
    """It gets a statement only for a day on which money moved, as a dormant or closed account does."""

    account = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="quiet")


class Alert(models.Model):
    """A bank's statements have stopped coming, and people have been told."""

    bank = models.ForeignKey(Bank, models.CASCADE, related_name="+")
    began_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)


class Series(models.Model):
    """One source's statements of one account."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="series", db_index=False)
    source = models.CharField(max_length=2, choices=SOURCE_LABELS)
    # Statements are expected on the business days between these. With no first day, none is.
    first_day = models.DateField(null=True)
    last_day = models.DateField(null=True)
    # A digest of the settings that it was proved under.
    proved_under = models.CharField(max_length=32)
    alert = models.ForeignKey(Alert, models.SET_NULL, null=True, related_name="series")

    class Meta:
        verbose_name_plural = "series"
        constraints = [models.UniqueConstraint(fields=["account", "source"], name="one_series_per_source")]


class ProofQuerySet(models.QuerySet["Proof"]):
    def closing_by(self, day: date) -> "ProofQuerySet":
        """For each account, the proof with its last closing balance up to that day."""
        its_own = Proof.objects.filter(account=OuterRef("pk"), counts=True, closing__isnull=False, day__lte=day)
        latest = Account.objects.order_by().values(proof=Subquery(its_own.order_by("-day").values("pk")[:1]))
        return self.filter(pk__in=latest)


class Proof(models.Model):
    """What one source's statements say of one account and day, corrections applied. Amounts are minor units."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="proofs", db_index=False)
    source = models.CharField(max_length=2, choices=SOURCE_LABELS)
    day = models.DateField()
    number = models.BigIntegerField(null=True)
    # Empty where the page that has it is missing.
    opening = models.BigIntegerField(null=True)
    closing = models.BigIntegerField(null=True)
    available = models.BigIntegerField(null=True)
    credits = models.BigIntegerField()
    debits = models.BigIntegerField()
    # Every page is there, and it adds up.
    sound = models.BooleanField()
    # When all of its pages had first come.
    received_at = models.DateTimeField()
    # By how long that missed the deadline.
    delay = models.DurationField(null=True)
    # Names its pages, so that one that has not changed is not written again.
    digest = models.CharField(max_length=32)
    # Of an account's two proofs of a day, the one whose figures the reports use.
    counts = models.BooleanField(default=False)
    # Whether its day's tie-out knows of it.
    tied_out = models.BooleanField(default=False, db_default=False)

    objects = ProofQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "source", "day"], name="one_proof_per_day")]
        indexes = [
            models.Index(fields=["day"], name="proofs_by_day"),
            models.Index(fields=["account", "day"], name="proofs_by_account"),
            models.Index(fields=["day"], condition=Q(tied_out=False), name="proofs_to_tie_out"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("statement", args=[self.account_id, self.day])


class ProofPage(models.Model):
    statement = models.OneToOneField(Statement, models.CASCADE, primary_key=True, related_name="proof_page")
    proof = models.ForeignKey(Proof, models.CASCADE, related_name="pages")
    superseded = models.BooleanField()


class Flow(models.Model):
    """A proof's booked entries, summed by their dates and category."""

    proof = models.ForeignKey(Proof, models.CASCADE, related_name="flows")
    # The proof's.
    day = models.DateField()
    booking_date = models.DateField()
    value_date = models.DateField()
    category = models.CharField(max_length=100)
    credits = models.BigIntegerField()
    debits = models.BigIntegerField()
    entries = models.PositiveIntegerField()
    # One of its dates is not its proof's day. Few are, and only a column lets the database know that.
    shifted = models.BooleanField()

    class Meta:
        indexes = [models.Index(fields=["day"], condition=Q(shifted=True), name="flows_shifted")]


class DayTotals(models.Model):
    """The rows of the balances, flows and late files reports for one day. See `reports.day_totals`."""

    day = models.DateField(primary_key=True)
    balances = models.JSONField()
    flows = models.JSONField()
    # Empty where an earlier release stored the day.
    arrivals = models.JSONField(null=True)


class FindingQuerySet(models.QuerySet["Finding"]):
    def standing(self, now: datetime) -> "FindingQuerySet":
        """Leaves out the missing statements whose deadline is still to come."""
        return self.filter(Q(due_at=None) | Q(due_at__lte=now))

    def with_closed(self) -> "FindingQuerySet":
        """Adds `closed`, whether a person has dealt with it, and `closed_at`. It stays a fact all the same."""
        by_hand = Case.objects.filter(kind=Case.Kind.FINDING, key=OuterRef("key")).exclude(closed_by="")
        explained = Q(last_day__isnull=False, explained_to__isnull=False, last_day__lte=F("explained_to"))
        closed = Q(Exists(by_hand)) | Q(sent_by_hand=True) | explained
        return self.annotate(closed=closed, closed_at=Subquery(by_hand.values("closed_at")))


class Finding(models.Model):
    """Something that is wrong now. Its case, which has the same key, keeps the history."""

    key = models.CharField(primary_key=True, max_length=128)
    account = models.ForeignKey(Account, models.CASCADE, related_name="findings", db_index=False)
    source = models.CharField(max_length=2, choices=SOURCE_LABELS)
    code = models.CharField(max_length=20, choices=CODE_LABELS)
    day = models.DateField()
    # The last of a run of missing statements, or empty while the run goes on. For other codes, `day` again.
    last_day = models.DateField(null=True)
    # The deadline of a missing statement. Until then it is only awaited.
    due_at = models.DateTimeField(null=True)
    detail = models.TextField()
    amount = models.BigIntegerField(null=True)
    # No foreign key: better evidence may merge the movement away, and the finding then goes too.
    movement_id = models.CharField(max_length=32, blank=True)
    # A person has published what was never advised, or sent a correction of what was never booked.
    sent_by_hand = models.BooleanField(default=False)
    # For missing statements: the days up to this one were resolved by a person, before the run changed.
    explained_to = models.DateField(null=True)
    # Whether its case is up to date with it.
    raised = models.BooleanField(default=False)

    objects = FindingQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["account", "day"], name="findings_by_account"),
            models.Index(fields=["last_day"], name="findings_by_last_day"),
            models.Index(fields=["code", "due_at"], name="findings_by_code"),
            models.Index(fields=["due_at"], condition=Q(raised=False), name="findings_to_raise"),
        ]

    def __str__(self) -> str:
        days = f"for {self.day}" if self.last_day == self.day else f"from {self.day}"
        until = f" to {self.last_day}" if self.ended_on not in (None, self.day) else ""
        source = "" if self.code == Code.CLOSING_MISMATCH else f" {self.get_source_display()}"
        return f"{self.get_code_display()}: {self.account},{source} {days}{until}"

    def get_absolute_url(self) -> str:
        return reverse("finding", args=[self.key])

    @property
    def ended_on(self) -> date | None:
        """A run of missing MT statements lasts until MT is retired, which may be a day that has not come yet."""
        return None if self.last_day and self.last_day > max(self.day, timezone.localdate()) else self.last_day
