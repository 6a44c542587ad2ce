"""What the tests of the command share. CUPRUM_COMMAND is its path."""

import functools
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

COMMAND = os.environ["CUPRUM_COMMAND"]


@functools.cache
def has_nvrtc() -> bool:
    with tempfile.NamedTemporaryFile(suffix=".cu") as empty:
        return "no NVRTC" not in subprocess.run([COMMAND, "occupancy", empty.name, "--arch=90"], capture_output=True, text=True).stderr


def needs_nvrtc(test: Any) -> Any:
    return unittest.skipUnless(has_nvrtc(), "needs NVRTC")(test)


class Command(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="cuprum test ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_command(self, *arguments: object, **variables: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([COMMAND, *map(str, arguments)], env={**os.environ, **variables}, capture_output=True, encoding="utf-8", timeout=200)

    def ok(self, *arguments: object, **variables: str) -> str:
        run = self.run_command(*arguments, **variables)
        self.assertEqual(run.returncode, 0, run.stderr)
        return run.stdout

    def json(self, *arguments: object, **variables: str) -> Any:
        return json.loads(self.ok(*arguments, "--json", **variables))

    def fails(self, code: int, words: str, *arguments: object, **variables: str) -> None:
        run = self.run_command(*arguments, **variables)
        self.assertEqual((run.returncode, run.stdout), (code, ""), run.stderr)
        self.assertIn(words, run.stderr)
