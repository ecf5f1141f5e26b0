"""The rows of docs/architecture.md hold: a folder includes only folders on lower rows."""

import re

from running import ROOT

INCLUDE = re.compile(r'^#include ["<]([^">]+)', re.MULTILINE)


def documented_rows():
    """For each folder, its row and whether it may use LibTorch."""
    table = re.findall(
        r"^\| (\d+) \| ([^|]+) \| (yes|no) \|", (ROOT / "docs/architecture.md").read_text(), re.M
    )
    return {
        folder: (int(row), torch == "yes")
        for row, folders, torch in table
        for folder in re.findall(r"`(\w+)`", folders)
    }


def test_includes_point_down():
    rows = documented_rows()
    assert set(rows) == {path.name for path in (ROOT / "fairtrain").iterdir() if path.is_dir()}
    faults = []
    for folder, (row, may_use_torch) in rows.items():
        for file in (ROOT / "fairtrain" / folder).rglob("*.*"):
            for header in INCLUDE.findall(file.read_text()):
                top, other, *_ = [*header.split("/"), ""]
                upward = top == "fairtrain" and other != folder and rows[other][0] >= row
                if upward or (top in ("ATen", "c10", "torch") and not may_use_torch):
                    faults.append(f"{file.relative_to(ROOT)} includes {header}")
    assert faults == []


def test_only_the_catalog_includes_a_family():
    users = set()
    for file in [*(ROOT / "fairtrain").rglob("*.*"), *(ROOT / "tools").glob("*.cc")]:
        own = file.relative_to(ROOT).parts[:3]
        for header in INCLUDE.findall(file.read_text()):
            if header.startswith("fairtrain/models/") and tuple(header.split("/")[:3]) != own:
                users.add(str(file.relative_to(ROOT)))
    assert users == {"fairtrain/app/catalog.cc"}
