from functools import cached_property

from django.db import models
from django.urls import reverse

from banks import money
from banks.models import Bank
from exceptions.recalls import reasons
from exceptions.returns.models import PaymentReturn
from ingestion.emission.models import Transmission
from ingestion.formats import records
from ingestion.models import Notice
from reconciliation.models import Movement


class Recall(models.Model):
    """A request to give one payment back. Its owner, deadline and comments are on the case with its id as key."""

    class Outcome(models.TextChoices):
        OPEN = "open"
        ACCEPTED = "accepted"
        REJECTED = "rejected"
        OUTSIDE = "outside", "Answered outside SWIFT"

    # The key of the notice that first asked.
    id = models.CharField(primary_key=True, max_length=32)
    # The request that an answer echoes: the latest, unless that is an MT192 and an earlier one was not.
    notice = models.ForeignKey(Notice, models.PROTECT, related_name="+", db_index=False)
    # Names the original payment, so that a repeat can be found.
    payment_key = models.CharField(max_length=32, db_index=True)
    case_ids = models.JSONField(default=list)
    bank = models.ForeignKey(Bank, models.PROTECT, null=True, related_name="+", db_index=False)
    received_at = models.DateTimeField()
    due_at = models.DateTimeField()
    fraud = models.BooleanField()
    credit = models.ForeignKey(Movement, models.PROTECT, null=True, related_name="recalls")
    evidence = models.CharField(max_length=200, blank=True)
    outcome = models.CharField(max_length=8, choices=Outcome, default=Outcome.OPEN, db_index=True)
    payment_return = models.ForeignKey(PaymentReturn, models.PROTECT, null=True, related_name="recalls")

    def __str__(self) -> str:
        amount = "a payment" if self.amount is None else money.display(self.amount, self.request.currency)
        return f"Recall of {amount}"

    def get_absolute_url(self) -> str:
        return reverse("recall", args=[self.pk])

    @cached_property
    def request(self) -> records.Recall:
        return records.Recall.model_validate(self.notice.record)

    @property
    def amount(self) -> int | None:
        return None if self.request.amount is None else money.to_minor(self.request.amount, self.request.currency)

    @property
    def requester(self) -> str:
        named = self.request.requester or self.notice.message.sender
        if self.bank and named[:8] in ("", *self.bank.sender_bic8s):
            return self.bank.name
        return named or "An unnamed sender"

    @property
    def why(self) -> str:
        code = reasons.FRAUD if self.fraud else self.request.reason_code
        return reasons.ASKED_BECAUSE.get(code, f"The reason's code is {code}" if code else "It gives no reason code")

    @property
    def is_open(self) -> bool:
        return self.outcome == self.Outcome.OPEN


class Answer(models.Model):
    """A camt.029."""

    class Status(models.TextChoices):
        REJECTED = "RJCR", "Rejected"
        PENDING = "PDCR", "Pending"

    id = models.CharField(primary_key=True, max_length=16)
    recall = models.ForeignKey(Recall, models.PROTECT, related_name="answers")
    number = models.PositiveSmallIntegerField()
    status = models.CharField(max_length=4, choices=Status)
    reason_code = models.CharField(max_length=4)
    note = models.TextField(blank=True)
    xml = models.TextField()
    # Empty where the person chose to download it.
    transmission = models.OneToOneField(Transmission, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField()
    by = models.CharField(max_length=200)
    # Its message did not get through, and the team has been told.
    failed = models.BooleanField(default=False)

    class Meta:
        ordering = ["recall", "number"]

    def __str__(self) -> str:
        return f"{self.get_status_display()}: {self.reason}"

    @property
    def reason(self) -> str:
        return ANSWER_REASONS[self.status].get(self.reason_code, self.reason_code)


ANSWER_REASONS: dict[str, dict[str, str]] = {
    Answer.Status.REJECTED: reasons.REJECTED_BECAUSE,
    Answer.Status.PENDING: reasons.PENDING_BECAUSE,
}
