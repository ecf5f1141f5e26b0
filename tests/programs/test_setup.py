"""The set-up that `make` does before it builds."""

import os
import subprocess

from running import DEADLINE_SECONDS, ROOT


def test_a_missing_wheel_names_the_python_and_the_remedy(tmp_path):
    venv = tmp_path / "venv"
    no_packages = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1"}
    done = subprocess.run(
        [ROOT / "tools/setup.sh", venv, "build"],
        env={"PATH": os.environ["PATH"], "APT": "no", **no_packages},
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
        check=False,
    )
    version = subprocess.check_output([venv / "bin/python", "--version"], text=True).strip()
    assert done.returncode == 1
    assert f"pip failed under {version}." in done.stderr
    assert f"delete {venv}" in done.stderr
    assert not (venv / "build.installed").exists()
