"""Puts the built pages into wheels and source distributions, so that installing them needs no Node.js."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PagesHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        root = Path(self.root)
        build_data["artifacts"].append("/portal/static/app/")
        is_source_distribution = (root / "PKG-INFO").exists()
        if is_source_distribution and (root / "portal/static/app/manifest.json").exists():
            return
        if subprocess.run(["bash", root / "scripts/build-pages"], check=False).returncode:
            sys.exit("Busboard's pages could not be built; the reason is above.")
