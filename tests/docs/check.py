#!/usr/bin/env python3
"""Holds the README and the guides to the product: their C code compiles and runs, and their names and links exist.

usage: check.py LIBRARY_FOLDER COMPILER [FLAG...]

A block with a main is a program. The others of a page run in turn, with the names that context.h declares. A comment
`// prints TEXT` must come true. A block after `<!-- from FILE -->` must be lines of that file, and one after
`<!-- in another process -->` runs there, with the same `ticket`.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BLOCK = re.compile(r"(?:<!-- (?P<note>[^>]*) -->\n)?```(?P<language>\w*)\n(?P<code>.*?)^```", re.DOTALL | re.MULTILINE)
WARNINGS = ["-std=c11", "-D_GNU_SOURCE", "-Wall", "-Wpedantic", "-Werror", "-Wno-unused-variable", "-Wno-unused-but-set-variable"]


def programs(page: Path, text: str) -> list[str]:
    whole, functions, steps = [], "", ""
    for block in BLOCK.finditer(text):
        if block["language"] != "c" or (block["note"] or "").startswith("from"):
            continue
        line = text.count("\n", 0, block.start("code")) + 1
        code = f'#line {line} "{page}"\n{block["code"]}'
        if "int main(" in code:
            whole.append(code)
        else:
            functions += f"static void line_{line}(void) {{\n{code}}}\n"
            steps += f"{{line_{line}, {int(bool(block['note']))}}},"
    return whole + [f'#include "context.h"\n{functions}RUN_STEPS({steps})\n'] * bool(steps)


def run(source: str, library: str, compiler: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        build = [*compiler, *WARNINGS, f"-I{ROOT}/include", f"-I{HERE}", "-xc", "-", f"-L{library}", f"-Wl,-rpath,{library}", "-lcuprum", "-o", "program"]
        done = subprocess.run(build, input=source, cwd=folder, capture_output=True, text=True)
        if not done.returncode:
            done = subprocess.run([f"{folder}/program"], cwd=folder, capture_output=True, text=True, timeout=120)
    if done.returncode:
        return [f"its code ended with {done.returncode}:\n{done.stderr}"]
    promised = re.findall(r"// prints (.*)", source)
    return [f"it printed {done.stdout!r}, not {text!r}" for text in promised if text not in done.stdout]


def false_quotes(text: str) -> list[str]:
    quotes = [(block["note"].split()[1], block["code"]) for block in BLOCK.finditer(text) if (block["note"] or "").startswith("from")]
    return [f"{file} lacks the line: {line}" for file, code in quotes for line in code.splitlines() if line.strip() not in (ROOT / file).read_text()]


def broken_links(page: Path, text: str) -> list[str]:
    found = []
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", BLOCK.sub("", text)):
        target = page.parent / (file or page.name)
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.is_file() else []
        if not target.exists() or anchor and anchor not in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}:
            found.append(f"the link to {file}#{anchor} is broken")
    return found


def unknown_names(text: str) -> list[str]:
    headers = "".join(path.read_text() for path in (ROOT / "include/cuprum").glob("*.h"))
    known = set(re.findall(r"\w+", headers))
    return [f"no header has {name}" for name in set(re.findall(r"\b(?:cupr|CUPR)_\w*[^\W_]\b", text)) - known]


def main() -> int:
    faults = []
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text()
        found = false_quotes(text) + broken_links(page, text) + unknown_names(text)
        if page.name == "reference.md":
            exports = re.findall(r"^\w+", (HERE.parent / "exports.txt").read_text(), re.MULTILINE)
            found += [f"it lacks {name}" for name in exports if f"{name}(" not in text]
        else:
            found += [fault for source in programs(page, text) for fault in run(source, sys.argv[1], sys.argv[2:])]
        faults += [f"{page.name}: {fault}" for fault in found]
    print(*faults or ["The docs hold."], sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
