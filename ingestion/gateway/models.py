from pathlib import PurePosixPath

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q

from ingestion.gateway.credentials import validate_host_key, validate_secret_variable
from ingestion.models import File


class Folder(models.TextChoices):
    RECEPTION = "reception"
    EMISSION = "emission"
    ARCHIVE = "archive"
    ERROR = "error"
    STAGING = "staging"


class AutoClientServer(models.Model):
    name = models.CharField(max_length=100, unique=True)
    enabled = models.BooleanField(default=True, help_text="A server that is off is neither polled nor sent to.")
    host = models.CharField(max_length=253)
    port = models.PositiveIntegerField(default=22)
    username = models.CharField(max_length=100)
    secret_variable = models.CharField(
        max_length=100,
        validators=[validate_secret_variable],
        help_text="The name of the environment variable that holds the secret, never the secret itself: "
        "RECON_AUTOCLIENT_KEY or RECON_AUTOCLIENT_PASSWORD, with a suffix such as _LONDON if you wish.",
    )
    host_key = models.TextField(
        blank=True,
        validators=[validate_host_key],
        help_text="As in the server's .pub file. Or leave it empty, save, and confirm it under Test connection.",
    )
    reception_folder = models.CharField(max_length=255, default="reception", help_text="Polled, and emptied.")
    emission_folder = models.CharField(max_length=255, default="emission", help_text="AutoClient sends what is here.")
    archive_folder = models.CharField(max_length=255, default="archive")
    error_folder = models.CharField(max_length=255, default="error")
    staging_folder = models.CharField(
        max_length=255, default="staging", help_text="Uploads are written here first. On the same disk as emission."
    )

    class Meta:
        ordering = ["name"]
        verbose_name = "AutoClient server"

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if not 0 < (self.port or 0) < 2**16:
            raise ValidationError({"port": "A port is between 1 and 65535."})
        # The poller deletes what it finds in reception, and AutoClient sends what it finds in emission.
        if len({PurePosixPath(self.folder(folder)) for folder in Folder}) < len(Folder):
            raise ValidationError("The five folders must all differ.")

    def folder(self, folder: Folder) -> str:
        return getattr(self, f"{folder}_folder")


class PollState(models.Model):
    """What the poller knows of a server. It stands apart, so that saving the server's form cannot overwrite it."""

    server = models.OneToOneField(AutoClientServer, models.CASCADE, primary_key=True, related_name="state")
    last_good_poll_at = models.DateTimeField(null=True)
    # Empty once a poll has gone through again.
    last_error = models.TextField(blank=True)
    last_error_at = models.DateTimeField(null=True)
    failures = models.PositiveIntegerField(default=0)
    files_waiting = models.PositiveIntegerField(default=0)
    # The files that are still there, each as a `Sighting`.
    sightings = models.JSONField(default=dict)


class Replica(models.Model):
    """One server's copy of a file. Its bytes are in the archive before this row exists."""

    class Kind(models.TextChoices):
        TRAFFIC = "traffic"
        ERROR = "error", "Error report"

    server = models.ForeignKey(AutoClientServer, models.PROTECT, related_name="replicas", db_index=False)
    name = models.CharField(max_length=255, db_index=True)
    file = models.ForeignKey(File, models.PROTECT, related_name="replicas", db_index=False)
    kind = models.CharField(max_length=7, choices=Kind, default=Kind.TRAFFIC)
    archived_at = models.DateTimeField()
    # An earlier file of this name had other bytes. Both are archived and read.
    differs_from = models.ForeignKey(File, models.PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "server", "name"], name="one_replica_per_place")]
        indexes = [
            models.Index(fields=["archived_at"], condition=~Q(differs_from=None), name="replicas_that_differ"),
            models.Index(fields=["archived_at"], condition=Q(kind="error"), name="error_reports"),
        ]

    def __str__(self) -> str:
        return f"{self.name} on {self.server}"


class DetachedSignature(models.Model):
    """A .lau file. It is archived under `sha256` but has no File, as there is nothing in it to decode."""

    server = models.ForeignKey(AutoClientServer, models.PROTECT, related_name="+", db_index=False)
    name = models.CharField(max_length=255)
    sha256 = models.CharField(max_length=64)
    archived_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "server", "sha256"], name="one_signature_per_place")]
