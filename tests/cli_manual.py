"""The man page and the completion, which are both made from the commands' help."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from command import COMMAND, Command

CLI = Path(__file__).resolve().parent.parent / "cli"
PAGE = CLI / "manual/cuprum.1"
TAB, INSERT_ALL = "\t", "\x1b*"


def in_source(pattern: str, *paths: str) -> set[str]:
    return set(re.findall(pattern, "".join((CLI / path).read_text() for path in paths)))


def long_options(command: str) -> set[str]:
    """From the parsers' tables, so that a fault in the help or in what reads it shows."""
    reporting = "results/results.h"
    tables = {"info": ["machine/info.c"], "bench": ["bench/bench.c", reporting], "occupancy": ["occupancy/occupancy.c"], "sweep": ["sweep/sweep.c", reporting]}
    names = in_source(r"""\{(?:'\w'|[A-Z_]+), "([\w-]+)",""", *tables[command]) if command in tables else in_source(r'\n  [A-Z]+\("([\w-]+)"', "rdma/flags.c")
    assert names
    return {f"--{name}" for name in names | {"help"}}


COMMANDS = in_source(r'\{"(\w+)", ".*", \w+_main\}', "main.c")
BUILT = {name for name in COMMANDS if subprocess.run([COMMAND, name, "--help"], capture_output=True).returncode == 0}
needs_every_command = unittest.skipUnless(BUILT == COMMANDS, "needs a build with RDMA and MPI")


class Manual(Command):
    @needs_every_command
    def test_the_page_is_current(self) -> None:
        subprocess.run([sys.executable, CLI / "manual/renew", COMMAND, self.folder / "page"], check=True)
        self.assertEqual(PAGE.read_text(), (self.folder / "page").read_text(), f"run cli/manual/renew {COMMAND}")

    def test_the_page_has_every_command_with_its_options(self) -> None:
        page = PAGE.read_text().replace(r"\-", "-")
        sections = {name: text for names, text in re.findall(r"(?s)\n\.SS (.*?)\n(.*?)(?=\n\.S[SH])", page) for name in names.split(", ")}
        self.assertEqual(set(sections), COMMANDS)
        for name, text in sections.items():
            self.assertEqual(set(re.findall(r"\.TP\n.*\\fB(--[\w-]+)", text)), long_options(name))
        for words in (".SH NAME\ncuprum - ", ".SH SYNOPSIS", ".SH ENVIRONMENT\n.TP\n\\fBCUPRUM_DRIVER", "\\fBCUPRUM_SIM_DEVICES", ".SH EXIT STATUS\n.TP\n\\fB0"):
            self.assertIn(words, page)

    @unittest.skipUnless(shutil.which("groff"), "needs groff")
    def test_the_page_renders_with_no_warning(self) -> None:
        run = subprocess.run(["groff", "-man", "-Tutf8", "-ww", "-z", PAGE], capture_output=True, text=True)
        self.assertEqual((run.returncode, run.stderr), (0, ""))


class Completion(Command):
    def typed(self, keys: str) -> list[str]:
        """The arguments that are on the line after these keys, in an interactive bash with nothing else loaded."""
        script = f"source {shlex.quote(str(CLI / 'manual/completion.bash'))}\ncuprum {keys}\x01printf '%s\\n' \n"
        variables = {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}", "INPUTRC": os.devnull, "HISTFILE": "", "TERM": "dumb"}
        run = subprocess.run(["bash", "--norc", "-i"], input=script, env={**os.environ, **variables}, cwd=self.folder, start_new_session=True, capture_output=True, text=True, timeout=100)
        self.assertNotRegex(run.stderr, r"bash: (?!cannot set terminal|no job control)")
        return run.stdout.splitlines()[1:]

    def last(self, keys: str) -> str:
        return self.typed(keys + TAB)[-1]

    def test_every_command_and_long_option_is_offered(self) -> None:
        self.assertEqual(set(self.typed(INSERT_ALL)), COMMANDS | {"--help", "--version"})
        for name in BUILT:
            self.assertEqual(set(self.typed(f"{name} --{INSERT_ALL}")[1:]), long_options(name))

    def test_files_are_offered_only_where_one_is_wanted(self) -> None:
        (self.folder / "my results.json").touch()
        (self.folder / "more").mkdir()
        self.assertEqual([self.last(keys) for keys in ("bench --compare my", "bench --save=my", "occupancy --arch 90 my", "occupancy -I m")], ["my results.json", "--save=my results.json", "my results.json", "more/"])
        self.assertEqual([self.last(keys) for keys in ("bench --size my", "bench --json=my", "info my", "occupancy --block my", "nonsense my")], ["my", "--json=my", "my", "my", "my"])
        self.assertEqual([self.last(f"bench --show {keys}") for keys in ("my\\ r", "'my r")], ["my results.json"] * 2)

    def test_choices_and_tests_are_offered(self) -> None:
        self.assertEqual([self.last(f"bench {keys}") for keys in ("--memory man", "--memory=pinned,reg", "--gpu 0000:3b:00.0 --json device_local_l", "-t host_dev")], ["managed", "--memory=pinned,registered", "device_local_latency_sm", "host_device_latency_sm"])

    @needs_every_command
    def test_a_sweep_offers_its_tests_and_then_their_flags(self) -> None:
        self.assertEqual(set(self.typed(f"sweep --slow 70 {INSERT_ALL}")[3:]), {name for name in COMMANDS if "_" in name})
        self.assertEqual([self.last(f"sweep --json write_bw {keys}") for keys in ("--use_cuda --tx", "-A F")], ["--tx-depth", "FETCH_AND_ADD"])


if __name__ == "__main__":
    unittest.main()
