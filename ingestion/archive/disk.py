import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import BinaryIO


class DiskStore:
    """Read-only files that appear whole or not at all. They stay until someone with a shell removes them."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def write(self, objects: Iterable[tuple[str, BinaryIO]], *, keep_until: datetime) -> None:
        drafts = self.root / "drafts"
        drafts.mkdir(parents=True, exist_ok=True)
        folders: set[Path] = set()
        for name, stream in objects:
            path = self.root / name
            if path.parent not in folders:
                path.parent.mkdir(parents=True, exist_ok=True)
                folders |= {path.parent, path.parent.parent, self.root}
            with tempfile.NamedTemporaryFile(dir=drafts) as draft:
                shutil.copyfileobj(stream, draft)
                draft.flush()
                if path.exists():
                    if filecmp.cmp(draft.name, path, shallow=False):
                        continue
                    # The name is the content's hash, so the old copy has rotted. Keep it, and store the good one.
                    path.rename(drafts / f"damaged-{path.name}")
                os.fchmod(draft.fileno(), 0o440)
                os.fsync(draft.fileno())
                try:
                    os.link(draft.name, path)
                except FileExistsError:
                    continue  # another worker has just stored the same bytes
        for folder in folders:
            _sync(folder)

    def open(self, name: str) -> BinaryIO:
        return (self.root / name).open("rb")

    def names(self, folder: str) -> Iterator[str]:
        for day in sorted((self.root / folder).glob("*")):
            yield from (path.relative_to(self.root).as_posix() for path in sorted(day.iterdir()))


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
