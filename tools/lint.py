"""Runs clang-format, ruff, mypy and clang-tidy on the project's files.

clang-tidy reads what the compiler reads, which in a unity build is a folder at a time. That takes
long, so a unit is skipped if it passed before with the same content, headers, flags and settings.
Most of the time goes to parsing LibTorch and GoogleTest, so the other units are read in groups.
"""

import argparse
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import nanobind

ROOT = Path(__file__).resolve().parent.parent
PROJECT_INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
ENTRY_POINT = re.compile(r"\bint (main|LLVMFuzzerTestOneInput)\(|\nFAIRTRAIN_PLUGIN\(")


def project_files(*patterns: str) -> list[str]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns]
    listed = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True)
    return [name for name in listed.stdout.splitlines() if (ROOT / name).exists()]


def passes(*command: str) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


@functools.cache
def with_headers(file: Path) -> frozenset[Path]:
    """The file, and every file of the project that it includes."""
    included = (ROOT / name for name in PROJECT_INCLUDE.findall(file.read_text()))
    return frozenset({file}).union(*(with_headers(path) for path in included if path.exists()))


def parsing_flags(command: str) -> list[str]:
    """The compiler's flags, less its warnings and its precompiled header, which are its own."""
    flags = []
    words = iter(shlex.split(command)[1:])
    for word in words:
        if word == "-isystem":
            flags.append(word + next(words))
        elif word.startswith(("-D", "-I", "-std=")):
            flags.append(word)
    return flags


@dataclass(frozen=True)
class Unit:
    """A file that the compiler reads, and the stamp that marks it as clean."""

    file: Path
    flags: list[str]
    stamp: Path


def make_unit(file: Path, command: str, settings: bytes, cache: Path) -> Unit:
    flags = parsing_flags(command)
    digest = hashlib.sha256(settings + " ".join(flags).replace(str(ROOT), "").encode())
    for path in sorted(with_headers(file)):
        digest.update(f"{path}{path.read_text()}".replace(str(ROOT), "").encode())
    return Unit(file, flags, cache / digest.hexdigest())


def group_key(unit: Unit) -> object:
    """Units with the same key are linted as one, so that they parse the large headers once."""
    sources = [path.read_text() for path in with_headers(unit.file)]
    has_own_flags = unit.file.parent.name != "Unity"
    if has_own_flags or any(ENTRY_POINT.search(text) for text in sources):
        return unit.file
    top_folder = unit.file.relative_to(ROOT / "build").parts[0]
    return top_folder, "-DAT_PER_OPERATOR_HEADERS" in unit.flags


def tidy(units: list[Unit]) -> str:
    """Lints the units as one file. Stamps them if they are clean, or returns the complaints."""
    flags = dict.fromkeys(flag for unit in units for flag in unit.flags)
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as whole:
        whole.writelines(f'#include "{unit.file}"\n' for unit in units)
        whole.flush()
        file = whole.name if len(units) > 1 else str(units[0].file)
        command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy", file, "--", *flags]
        result = subprocess.run(command, cwd=ROOT, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        return f"{result.stdout}{result.stderr}clang-tidy ended with status {result.returncode}"
    for unit in units:
        unit.stamp.touch()
    return ""


def tidy_group(units: list[Unit]) -> None:
    """Two folders may use the same private name, so a group that fails is linted unit by unit."""
    if len(units) > 1:
        complaints = tidy(units)
        if not complaints:
            return
        first = next((line for line in complaints.splitlines() if "error:" in line), complaints)
        print(f"clang-tidy: taking {len(units)} units one by one, after {first}", flush=True)
    for unit in units:
        if complaints := tidy([unit]):
            print(complaints, flush=True)


def binding_command() -> str:
    """The binding is compiled only for the wheel, so the build's database lacks it."""
    folders = [nanobind.include_dir(), sysconfig.get_path("include")]
    includes = [word for folder in folders for word in ("-isystem", folder)]
    return shlex.join(["c++", "-std=c++20", f"-I{ROOT}", *includes])


def tidy_all(names: list[str], cache: Path, jobs: int) -> bool:
    cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.run(["clang-tidy", "--version"], check=True, capture_output=True).stdout
    settings = version + (ROOT / ".clang-tidy").read_bytes()
    database = json.loads((ROOT / "build/compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    commands[ROOT / "python/binding.cc"] = binding_command()
    wanted = {ROOT / name for name in names}
    files = [file for file in commands if file.suffix != ".cu" and with_headers(file) & wanted]
    if unbuilt := wanted.difference(*map(with_headers, files)):
        print("No target builds", *unbuilt)
        return False
    units = [make_unit(file, commands[file], settings, cache) for file in files]
    groups = defaultdict(list)
    for unit in units:
        if not unit.stamp.exists():
            groups[group_key(unit)].append(unit)
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(tidy_group, sorted(groups.values(), key=len, reverse=True)))
    clean = sum(unit.stamp.exists() for unit in units)
    print(f"clang-tidy: {clean} of {len(units)} units are clean")
    return clean == len(units)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", action="store_true", help="rewrite the layout and stop")
    parser.add_argument("--cache", type=Path, default=ROOT / "build/lint")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", nargs="*", help="run clang-tidy alone, on these .cc files")
    args = parser.parse_args()

    sources = project_files("*.cc", "*.h", "*.cu")
    if args.format:
        results = [passes("clang-format", "-i", *sources), passes("ruff", "format", "--quiet")]
    elif args.files:
        results = [tidy_all(args.files, args.cache, args.jobs)]
    else:
        results = [
            passes("clang-format", "--dry-run", "--Werror", *sources),
            passes("ruff", "format", "--check"),
            passes("ruff", "check"),
            passes("mypy", *project_files("tools/*.py")),
            passes("mypy", "python/fairtrain"),
            tidy_all(project_files("*.cc"), args.cache, args.jobs),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
