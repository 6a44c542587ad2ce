"""Running both sides of one of perftest's tests, on this machine."""

import itertools
import json
import os
import re
import subprocess
import time
from pathlib import Path
from typing import Any, Optional

from command import COMMAND, Command

KINDS = ["device", "managed", "pinned", "registered", "pageable"]
FAKES = Path(COMMAND).parent.parent / "lib/fake"
ports = itertools.count(19000)
Done = subprocess.CompletedProcess[str]


def rows_of(table: str) -> list[list[float]]:
    """As a script would: every line between the headings and the next rule."""
    lines = table[table.index(" #bytes") :].splitlines()[1:]
    return [[float(cell) for cell in line.split()] for line in itertools.takewhile(lambda line: not line.startswith("---"), lines)]


class Sides(Command):
    """A side is its words in one string. One that starts with ib_ is perftest."""

    address = "127.0.0.1"

    def setUp(self) -> None:
        super().setUp()
        if "built without RDMA" in self.run_command("send_bw", "--help").stderr:
            self.skipTest("needs a build with libibverbs and librdmacm")

    def start(self, words: str, *more: object, variables: Optional[dict[str, str]] = None) -> subprocess.Popen[str]:
        program = [] if words.startswith("ib_") else [COMMAND]
        child = subprocess.Popen([*program, *words.split(), *map(str, more)], env={**os.environ, **(variables or {})}, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.addCleanup(lambda: (child.kill(), child.communicate()))
        return child

    def serve(self, words: str, variables: Optional[dict[str, str]] = None) -> tuple[subprocess.Popen[str], int]:
        if words.startswith("ib_"):
            port = next(ports)
            server = self.start(words, "-p", port)
            while server.poll() is None and f":{port:04X} " not in Path("/proc/net/tcp").read_text():
                time.sleep(0.02)
            return server, port
        server = self.start(words, "-p0", "--bind_source_ip", self.address, variables=variables)
        assert server.stdout
        found = re.search(r"port (\d+)", server.stdout.readline())
        self.assertTrue(found, found or server.communicate()[1])
        return server, int(found[1] if found else 0)

    def finish(self, child: subprocess.Popen[str]) -> Done:
        output, errors = child.communicate(timeout=100)
        return subprocess.CompletedProcess(child.args, child.returncode, output, errors)

    def both(self, server: str, client: str, variables: Optional[dict[str, str]] = None, on_server: Optional[dict[str, str]] = None) -> tuple[Done, Done]:
        running, port = self.serve(server, on_server or variables)
        done = self.finish(self.start(client, "-p", port, self.address, variables=variables))
        return self.finish(running), done

    def passes(self, server: str, client: str, variables: Optional[dict[str, str]] = None) -> tuple[Done, Done]:
        sides = self.both(server, client, variables)
        self.assertEqual([side.returncode for side in sides], [0, 0], f"{client}: {sides[0].stderr} {sides[1].stderr}")
        return sides

    def rows(self, server: str, client: str, variables: Optional[dict[str, str]] = None) -> list[list[float]]:
        rows = rows_of(self.passes(server, client, variables)[1].stdout)
        self.assertTrue(rows and all(row[1] > 0 and row[3] >= 0 and row[-1] > 0 for row in rows), rows)
        return rows

    def report(self, server: str, client: str, variables: Optional[dict[str, str]] = None) -> Any:
        return json.loads(self.passes(server, client + " --json", variables)[1].stdout)

    def both_say(self, words: str, sides: tuple[Done, Done]) -> None:
        for side in sides:
            self.assertEqual(side.returncode, 1, side.stderr)
            self.assertIn(words, side.stderr)
