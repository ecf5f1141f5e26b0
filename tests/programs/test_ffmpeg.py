"""FFmpeg is loaded only for the files that need it, and is named when it is absent."""

import os
import re
import shutil
import subprocess

import pytest
from running import BIN, DEADLINE_SECONDS, ROOT

RECORDINGS = ROOT / "tests/fixtures/audio"


def check(folder, name, **variables):
    folder.mkdir()
    shutil.copy(RECORDINGS / name, folder)
    done = subprocess.run(
        [BIN / "fairtrain-prepare", "--check", folder],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
        check=False,
    )
    return done.returncode, done.stdout + done.stderr


def test_only_its_formats_load_it_and_its_absence_is_explained(tmp_path):
    status, output = check(tmp_path / "mp3", "no-xing.mp3", LD_DEBUG="files")
    assert status == 0 and "libsndfile" in output and "libavformat" not in output

    status, output = check(tmp_path / "m4a", "aac.m4a", LD_DEBUG="files")
    if "built without" in output:
        pytest.skip("this build has no FFmpeg")
    assert status == 0
    library = re.search(r"libavformat\.so\.\d+", output)[0]

    (tmp_path / library).write_text("not a library")
    status, output = check(tmp_path / "absent", "aac.m4a", LD_LIBRARY_PATH=str(tmp_path))
    assert status == 2 and "need FFmpeg" in output and library in output
