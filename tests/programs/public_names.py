"""Asks the programs for the names that users' scripts depend on.

record_release.py stores a release's answers, and test_release.py compares today's with them.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import yaml
from running import BIN, CORPUS, MODELS, ROOT, read_metrics, run

FIXTURES = ROOT / "tests/fixtures"
COMMANDS = [
    *("train", "eval", "transcribe", "prepare", "units", "doctor", "config", "config compose"),
    *("checkpoint", "checkpoint info", "checkpoint average", "checkpoint export"),
    *("align", "features", "compare", "preprocess", "generate"),
]
OPTION_ROW = re.compile(r"^\| `([\w.]+)` \| (.*?) \| .*?(?: For ([\w, ]+)\.)? \|$", re.MULTILINE)
FLAGS_IN_HELP = re.compile(r"^  (-[-\w,]+)", re.MULTILINE)


def link_inputs(folder, release):
    """Lets commands in `folder` use relative paths, since a path is part of a run's digest."""
    inputs = {"data": CORPUS, "models": MODELS, "configs": ROOT / "configs"}
    inputs |= {"text": FIXTURES / "text", "icefall": FIXTURES / "zipformer"}
    for name, target in {**inputs, "release": release, "recipes": release / "recipes"}.items():
        (folder / name).symlink_to(target)
    return folder


def options():
    """For each key, the values that it offers and the components that take it, if it names any."""
    found = {}
    for key, takes, owners in OPTION_ROW.findall(run("train", "--help", "all").out):
        option = found.setdefault(key, {"choices": [], "components": []})
        if takes.startswith("one of "):
            option["choices"] += takes.removeprefix("one of ").split(", ")
        option["components"] += owners.split(", ") if owners else []
    return found


def flags(command):
    program, *subcommand = command.split()
    listed = FLAGS_IN_HELP.findall(run(program, *subcommand, "--help").out)
    return [flag for spellings in listed for flag in spellings.split(",")]


def exported_functions():
    """The linker's names for what v1.h declares. Each spells out its parameters' types."""
    command = ["nm", "--dynamic", "--defined-only", BIN.parent / "lib/libfairtrain.so"]
    return re.findall(r" T (\w+)", subprocess.check_output(command, text=True))


def leaves(value, path=()):
    """Each plain value in nested maps and lists, with its dotted key. Lists add nothing to it."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner, (*path, key))
    elif isinstance(value, list) and value:
        for item in value:
            yield from leaves(item, path)
    else:
        yield ".".join(path), value


def keys_set_by(option_flags):
    """The key that each of fairtrain-train's option flags sets. A number marks each flag."""
    marked = [f"{flag}={number}" for number, flag in enumerate(option_flags)]
    config = yaml.safe_load(run("train", "--cfg", "job", *marked).out)
    # The flags for output paths make them absolute.
    marks = {key: float(Path(str(value)).name) for key, value in leaves(config)}
    return {option_flags[int(mark)]: key for key, mark in marks.items()}


def output_fields(command, release):
    """The keys in what a command prints as JSON, or for training in metrics.jsonl by split."""
    program, *arguments = command.split()
    with tempfile.TemporaryDirectory() as name:
        folder = link_inputs(Path(name), release)
        printed = run(program, *arguments, cwd=folder).out
        if program == "train":
            (checkpoints,) = folder.glob("outputs/*/checkpoints")
            objects = [{row["split"]: row} for row in read_metrics(checkpoints)]
        else:
            objects = [json.loads(line) for line in printed.splitlines()]
    return sorted({key for key, _ in leaves(objects)})


def default_folder(arguments, release):
    """The folder that fairtrain-train makes for a command, before it finds its data missing."""
    with tempfile.TemporaryDirectory() as name:
        folder = link_inputs(Path(name), release)
        run("train", *arguments.split(), cwd=folder, status=2)
        (made,) = [*folder.glob("outputs/*"), *folder.glob("multirun/*")]
        return str(made.relative_to(folder))
