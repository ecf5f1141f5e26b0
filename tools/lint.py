"""Runs clang-format, ruff, mypy and clang-tidy on the project's files.

clang-tidy reads what the compiler reads, which in a unity build is a folder at a time. That takes
long, so it is skipped if it passed before with the same content, headers, flags and settings.
"""

import argparse
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT_INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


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
            flags += [word, next(words)]
        elif word.startswith(("-D", "-I", "-std=")):
            flags.append(word)
    return flags


def tidy(file: Path, flags: list[str], settings: bytes, cache: Path) -> bool:
    digest = hashlib.sha256(settings + " ".join(flags).replace(str(ROOT), "").encode())
    for path in sorted(with_headers(file)):
        digest.update(f"{path}{path.read_text()}".replace(str(ROOT), "").encode())
    stamp = cache / digest.hexdigest()
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", str(file), "--", *flags]
    result = subprocess.run(command, cwd=ROOT, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def tidy_all(names: list[str], cache: Path, jobs: int) -> bool:
    cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.run(["clang-tidy", "--version"], check=True, capture_output=True).stdout
    settings = version + (ROOT / ".clang-tidy").read_bytes()
    database = json.loads((ROOT / "build/compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    wanted = {ROOT / name for name in names}
    files = [file for file in commands if file.suffix != ".cu" and with_headers(file) & wanted]
    if unbuilt := wanted.difference(*map(with_headers, files)):
        print("No target builds", *unbuilt)
        return False
    files.sort(key=lambda file: -len(with_headers(file)))
    with ThreadPoolExecutor(jobs) as pool:
        results = list(
            pool.map(lambda file: tidy(file, parsing_flags(commands[file]), settings, cache), files)
        )
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return all(results)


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
            tidy_all(project_files("*.cc"), args.cache, args.jobs),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
