"""A large file is fetched over several polls, so that the small ones behind it keep flowing.

The pieces on disk are only a head start: the server keeps its copy until the whole is archived.
"""

import hashlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

from django.conf import settings

from ingestion.gateway.connection import AutoClient, Declined, RemoteFile
from ingestion.gateway.models import AutoClientServer, Folder

PIECE_BYTES = 2 * 1024 * 1024


def fetch_more(client: AutoClient, file: RemoteFile, *, deadline: float) -> Path | None:
    """Fetches one piece, and more until the deadline. Returns the local copy once it is whole."""
    path = _path(client.server, file)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as copy:
        while wanted := min(PIECE_BYTES, file.size - copy.tell()):
            piece = client.read(Folder.RECEPTION, file.name, offset=copy.tell(), size=wanted)
            if len(piece) != wanted:
                raise Declined(f"{file.name} is shorter than the server says.")
            copy.write(piece)
            # A length that outlived a power cut without its bytes would be trusted next time.
            copy.flush()
            os.fsync(copy.fileno())
            if time.monotonic() >= deadline:
                break
        return path if copy.tell() == file.size else None


def discard_all_but(server: AutoClientServer, files: Iterable[RemoteFile]) -> None:
    wanted = {_path(server, file) for file in files}
    for path in set(_folder(server).glob("*")) - wanted:
        path.unlink()


def _folder(server: AutoClientServer) -> Path:
    return settings.RECON_HOME / "partial" / str(server.pk)


def _path(server: AutoClientServer, file: RemoteFile) -> Path:
    """A file that has changed gets another path, and so starts again."""
    identity = (server.host, server.port, server.reception_folder, *file)
    return _folder(server) / hashlib.sha256(repr(identity).encode()).hexdigest()
