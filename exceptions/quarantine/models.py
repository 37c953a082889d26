from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.urls import reverse

from banks.models import BankProfile


class Run(models.Model):
    """Work over many files, done a part at a time. The row is its whole state, so any worker can go on with it."""

    class State(models.TextChoices):
        PREVIEWING = "previewing"
        PREVIEWED = "previewed"
        REPLAYING = "replaying"
        REPLAYED = "replayed"
        FAILED = "failed"

    state = models.CharField(max_length=10, choices=State, default=State.PREVIEWING, db_index=True)
    asked_by = models.CharField(max_length=200)
    asked_at = models.DateTimeField()
    # Of the settings that the preview was made with. It is good for no others.
    fingerprint = models.CharField(max_length=32)
    preview = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    # Files are taken in the order of their primary keys.
    last_file = models.BigIntegerField(default=0)
    files_done = models.PositiveIntegerField(default=0)
    files = models.PositiveIntegerField()
    # How far it has got inside a large file, in words.
    reading = models.CharField(max_length=300, blank=True)
    # Counted before each part, so that a file that kills its worker cannot loop.
    attempts = models.PositiveSmallIntegerField(default=0)
    error = models.TextField(blank=True)

    class Meta:
        abstract = True

    @property
    def running(self) -> bool:
        return self.state in RUNNING


RUNNING = (Run.State.PREVIEWING, Run.State.REPLAYING)


class Replay(Run):
    rejection_ids = models.JSONField()
    confirmed_by = models.CharField(max_length=200, blank=True)
    confirmed_at = models.DateTimeField(null=True)
    result = models.JSONField(default=dict, encoder=DjangoJSONEncoder)

    def __str__(self) -> str:
        return f"Replay {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("replay", args=[self.pk])


class Trial(Run):
    """A draft profile, run against its bank's archived files."""

    profile = models.ForeignKey(BankProfile, models.CASCADE, related_name="trials")
    # The oldest file that it reads, beside those in quarantine.
    first_file = models.BigIntegerField()

    def __str__(self) -> str:
        return f"Preview of {self.profile}"
