import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def stored_secret_key(home: Path) -> str:
    """The key in `home`, made on first use. Processes that start together all get the same one."""
    path = home / "secret_key"
    if not path.exists():
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(64))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text()
