from datetime import datetime

from django.db.models import F, QuerySet

from ingestion.gateway.models import AutoClientServer, Replica


def servers() -> QuerySet[AutoClientServer]:
    """Each has `last_good_poll_at`, `last_error`, `last_error_at` and `files_waiting`: None before its first poll."""
    figures = ("last_good_poll_at", "last_error", "last_error_at", "files_waiting")
    return AutoClientServer.objects.annotate(**{name: F(f"state__{name}") for name in figures})


def differing_replicas(*, since: datetime) -> QuerySet[Replica]:
    """Files that came under a name which an earlier file, `differs_from`, had with other bytes."""
    return _newest_first(since).exclude(differs_from=None).select_related("differs_from")


def error_reports(*, since: datetime) -> QuerySet[Replica]:
    """The .err files that appeared in a reception folder."""
    return _newest_first(since).filter(kind=Replica.Kind.ERROR)


def _newest_first(since: datetime) -> QuerySet[Replica]:
    return Replica.objects.filter(archived_at__gte=since).select_related("server", "file").order_by("-archived_at")
