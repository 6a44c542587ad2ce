"""Saved results: showing, judging and comparing them. results-1.json is version 1 of the format, and never changes."""

import csv
import io
import json
import unittest
from html.parser import HTMLParser
from pathlib import Path
from typing import Any, Callable

from command import Command

SAVED = Path(__file__).parent / "results-1.json"
HOSTILE = '=1+1"<script>alert(1)</script>\x1b[2J'


class Page(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.text = ""
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, Any]]) -> None:
        self.tags += [tag, *(name for name, _ in attrs if name in ("src", "href"))]

    def handle_data(self, data: str) -> None:
        self.text += data


class Results(Command):
    def edited(self, edit: Callable[[dict[str, Any]], object]) -> Path:
        results = json.loads(SAVED.read_text())
        edit(results)
        path = self.folder / "edited results.json"
        path.write_text(json.dumps(results))
        return path

    def verdicts(self, *arguments: object) -> list[str]:
        run = self.run_command("bench", "--show", SAVED, "--json", *arguments)
        found = json.loads(run.stdout)
        self.assertEqual(run.returncode, bool(found["verdicts"]))
        return [f"{index} {row['verdict']}" for index, row in enumerate(found["results"]) if "verdict" in row]

    def test_version_1_opens_whole_and_needs_no_gpu(self) -> None:
        self.assertEqual(self.json("bench", "--show", SAVED, CUPRUM_DRIVER="/no/driver"), json.loads(SAVED.read_text()))
        self.assertRegex(self.ok("bench", "--show", SAVED), r"host_to_device_memcpy_ce +host > gpu0 +pinned +512 MiB +55.0 +54.0 +56.0 +63.0 +87%")

    def test_a_pass_mark_is_a_rate_or_a_share_of_the_link(self) -> None:
        for typed, wanted in [("54", []), ("55.5", ["1 low"]), ("444 Gb/s", ["1 low"]), ("385GB/s", ["1 low", "3 low"]), ("87%", []), ("88%", ["1 low"])]:
            self.assertEqual(self.verdicts("--min", typed), wanted, typed)
        for typed in ("fast", "10,5", "50 MB/s", "-1"):
            self.fails(2, "--min is", "bench", "--min", typed)

    def test_what_got_slower_is_flagged(self) -> None:
        def improve(results: dict[str, Any]) -> None:
            results["results"][0]["gb_per_s"] *= 0.5
            results["results"][1]["gb_per_s"] *= 1.1
            results["results"][4]["p50_ns"] *= 0.9

        self.assertEqual(self.verdicts("--compare", SAVED), [])
        self.assertEqual(self.verdicts("--compare", self.edited(improve)), ["1 slower", "4 slower"])
        self.assertEqual(self.verdicts("--compare", self.edited(improve), "--tolerance", "12%"), [])
        run = self.run_command("bench", "--show", SAVED, "--compare", self.edited(lambda results: results["results"].clear()))
        self.assertTrue(run.returncode == 1 and "found no figure" in run.stderr)

    def test_a_run_is_saved_in_each_form_and_can_replace_what_it_is_compared_with(self) -> None:
        paths = [self.folder / f"my run.{ending}" for ending in ("json", "csv", "HTML")]
        arguments = ["bench", "0", "--size=1K", *(f"--save={path}" for path in paths)]
        self.ok(*arguments)
        self.ok(*arguments, "--compare", paths[0], "--tolerance=100")
        self.assertIn("change", json.loads(paths[0].read_text())["results"][0])
        self.assertEqual([(row["simulated"], row["bytes"]) for row in csv.DictReader(io.StringIO(paths[1].read_text()))], [("true", "1024")])
        self.assertIn("SIMULATED", paths[2].read_text())
        self.fails(1, "cannot compare simulated", *arguments, "--compare", SAVED)

    def test_a_file_works_as_people_save_it_or_the_cause_is_named(self) -> None:
        path = self.folder / "saved.json"
        path.write_bytes(b"\xef\xbb\xbf" + SAVED.read_bytes().replace(b"\n", b"\r\n"))
        self.assertEqual(self.verdicts("--compare", path), [])
        for contents, words in [(SAVED.read_text().encode("utf-16"), "UTF-16"), (SAVED.read_bytes()[:300], "is not JSON"), (b"[]", "does not hold"), (b" " * (65 << 20), "64 MiB")]:
            path.write_bytes(contents)
            self.fails(1, words, "bench", "--compare", path)
        self.fails(1, "Use a newer one", "bench", "--show", self.edited(lambda results: results.update(version=2)))
        self.fails(1, "result 2 of", "bench", "--show", self.edited(lambda results: results["results"][1].update(gb_per_s="55")))
        self.fails(1, "No such file", "bench", "--show", self.folder / "absent.json")

    def test_the_page_stands_alone_and_outside_text_stays_text(self) -> None:
        def spoil(results: dict[str, Any]) -> None:
            results["host"] = results["devices"][0]["name"] = HOSTILE
            results["warnings"].append(HOSTILE)
            for row in results["results"]:
                row["test"] += HOSTILE
                row["memory"] = row["to"] = row["note"] = HOSTILE

        path = self.edited(spoil)
        page, clean = Page(self.ok("bench", "--show", path, "--html")), HOSTILE.replace("\x1b", "?")
        self.assertEqual((page.tags.count("polyline"), page.tags.count("table"), {"script", "src", "href", "link"} & {*page.tags}), (1, 3, set()))
        self.assertIn(clean, page.text)
        row = next(csv.DictReader(io.StringIO(self.ok("bench", "--show", path, "--csv"))))
        self.assertEqual((row["host"], row["gb_per_s"]), ("'" + clean, "10"))
        run = self.run_command("bench", "--show", path)
        self.assertNotIn("\x1b", run.stdout + run.stderr)


if __name__ == "__main__":
    unittest.main()
