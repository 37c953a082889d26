from datetime import UTC, datetime, timedelta

from ingestion import archive
from ingestion.gateway.models import PollState
from ingestion.gateway.polling import poll
from ingestion.models import File

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)


def after(seconds):
    return NOW + timedelta(seconds=seconds)


def visit(*servers):
    """One poll of each server to see its files, and one to take them."""
    return [file for server in servers for _ in range(2) for file in poll(server.row.pk, NOW)]


def archived():
    contents = []
    for file in File.objects.order_by("pk"):
        with archive.open_file(file.sha256) as stream:
            contents.append(stream.read())
    return contents


def state(server):
    return PollState.objects.get(server=server.row)
