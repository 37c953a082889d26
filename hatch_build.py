"""Fetches the ISO 20022 schemas, which the repository doesn't hold, and puts them in the wheel."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class FetchSchemas(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        folder = Path(self.root, "xsd")
        subprocess.run([sys.executable, folder / "fetch.py"], check=True)
        # An editable install reads the checkout's own folders.
        if version != "editable":
            schemas = {str(path): f"reconweb/xsd/schemas/{path.name}" for path in folder.glob("schemas/*.xsd")}
            build_data["force_include"] |= schemas | {name: f"reconweb/{name}" for name in ("templates", "static")}
