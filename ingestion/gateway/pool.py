"""Connections that a worker keeps between polls. Use one only under its server's lock."""

from django.forms.models import model_to_dict

from ingestion.gateway.connection import AutoClient, RemoteFile, TimedOut, Unreachable
from ingestion.gateway.models import AutoClientServer, Folder

_kept: dict[int, AutoClient] = {}


def list_reception(server: AutoClientServer) -> tuple[AutoClient, list[RemoteFile]]:
    """Only a request shows whether a kept connection is still good, so this makes a poll's first one."""
    if kept := _kept.get(server.pk):
        if model_to_dict(kept.server) == model_to_dict(server):
            try:
                return kept, kept.list(Folder.RECEPTION)
            except TimedOut:
                raise
            except Unreachable:
                pass  # The server has restarted, or dropped us while idle.
        kept.close()
    fresh = _kept[server.pk] = AutoClient(server)
    return fresh, fresh.list(Folder.RECEPTION)


def close_all() -> None:
    while _kept:
        _kept.popitem()[1].close()
