"""An installed copy: moved, run with no environment, and used from another CMake project."""

import json
import os
import shlex
import shutil
import signal
import subprocess

import pytest
from running import (
    BIN,
    CORPUS,
    DEADLINE_SECONDS,
    MODELS,
    ROOT,
    WORLD,
    Run,
    read_metrics,
    read_until,
    run,
)

MODEL = MODELS / "wav2vec_ctc_base.pt"
AUDIO = min((ROOT / "sample/audio/test").glob("*.flac"))


def call(*words, status=0, **options):
    done = subprocess.run(
        list(map(str, words)),
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
        check=False,
        **options,
    )
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
    return done


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", BIN.parent, "--prefix", folder / "first")
    yield (folder / "first").rename(folder / "moved here")
    shutil.rmtree(folder)  # It holds gigabytes.


@pytest.fixture(scope="module")
def consumer(prefix, tmp_path_factory):
    build = tmp_path_factory.mktemp("consumer")
    call("cmake", "-S", ROOT / "tests/consumer", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", build)
    return build / "consumer"


def test_the_main_job_runs_from_any_folder_on_the_installed_sample(prefix, tmp_path):
    recipes = prefix / "share/fairtrain/configs/finetune"
    call(
        *(prefix / "bin/fairtrain-train", "--config-dir", recipes, "--config-name", "demo"),
        *(f"{WORLD}=2", "optimization.max_update=2", "hydra.run.dir=run"),
        cwd=tmp_path,
        env={},
    )
    assert read_metrics(tmp_path / "run/checkpoints", "valid")[-1]["num_updates"] == 2
    config = (tmp_path / "run/.hydra/config.yaml").read_text()
    assert str(prefix / "share/fairtrain/sample") in config
    assert str(ROOT) not in config


def test_libraries_come_from_the_installation(prefix):
    if "FAIRTRAIN_BUNDLE:BOOL=OFF" in (BIN.parent / "CMakeCache.txt").read_text():
        pytest.skip("this build installs no libraries")
    loaded = call("ldd", prefix / "bin/fairtrain-train").stdout
    outside = [line for line in loaded.splitlines() if str(prefix) not in line]
    for name in ("torch", "libc10", "nvidia", "sndfile", "FLAC", "yaml", "not found"):
        assert [line for line in outside if name in line] == []


def test_only_the_interface_is_installed(prefix):
    version = run("train", "--version").out.split()[-1]
    assert [file.name for file in (prefix / "include/fairtrain").rglob("*.h")] == ["v1.h"]
    # All other headers are for plug-ins, in a folder whose name ties them to this version.
    assert {path.name for path in (prefix / "include").iterdir()} == {
        "fairtrain",
        f"fairtrain-{version}",
    }
    names = call("nm", "-DC", "--defined-only", prefix / "lib/libfairtrain.so").stdout.splitlines()
    assert names
    assert [name for name in names if "fairtrain::v1::" not in name] == []


def test_the_example_plug_in_builds_trains_and_transcribes(prefix, consumer, tmp_path):
    project = shutil.copytree(prefix / "share/fairtrain/examples/plugin", tmp_path / "plugin")
    call("cmake", "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", project / "build")
    programs = prefix / "bin"
    call(
        *(
            programs / "fairtrain-train",
            CORPUS,
            "--user-dir",
            project,
            "--task=audio_finetuning",
            "--labels=ltr",
        ),
        *(
            "--arch=two_layers",
            "--hidden-width=32",
            "--criterion=ctc",
            "--zero-infinity",
            "--lr-scheduler=halving",
            "--half-life=10",
        ),
        *(
            "--lr=0.01",
            "--batch-size=4",
            "--max-update=20",
            "--log-interval=1",
            "--distributed-world-size=2",
            "--save-dir=run",
        ),
        cwd=tmp_path,
        env={},
    )
    updates = read_metrics(tmp_path / "run", "train_inner")
    assert updates[-1]["loss"] < updates[0]["loss"]
    assert updates[9]["lr"] == pytest.approx(0.005)
    model, flag = tmp_path / "run/checkpoint_last.pt", f"--user-dir={project}"
    scores = call(
        programs / "fairtrain-eval", model, flag, "--data", CORPUS, "--subset=valid", "--json"
    ).stdout
    assert json.loads(scores)["wer"] == pytest.approx(
        read_metrics(tmp_path / "run", "valid")[-1]["wer"]
    )
    line = call(programs / "fairtrain-transcribe", model, AUDIO, flag).stdout
    assert (
        call(consumer, "transcribe", model, AUDIO, flag).stdout.splitlines()[0]
        == line.split("\t")[1].strip()
    )


def tiny_job(consumer, folder, *overrides):
    _, config_dir, _, name, *rest = Run(folder).arguments(*overrides)
    return [consumer, "train", config_dir, name, *rest]


def test_the_library_trains_as_the_program_does(consumer, tmp_path):
    overrides = ["optimization.max_update=3", f"{WORLD}=2"]
    done = call(*tiny_job(consumer, f"'{tmp_path}/at ${{now:%H%M%S%f}}'", *overrides))
    version, config, checkpoints = done.stdout.splitlines()[-3:]
    assert version == run("train", "--version").out.split()[-1]
    assert json.loads(config)["task"]["data"] == str(CORPUS)
    direct = Run(tmp_path / "direct", *overrides)
    direct.train()
    assert [row["loss"] for row in read_metrics(checkpoints, "train_inner")] == direct.losses()


def test_a_run_saves_and_stops_when_its_caller_is_killed(consumer, tmp_path):
    words = tiny_job(consumer, tmp_path, "optimization.max_update=1000000")
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as caller:
        read_until(caller, "train_inner")
        caller.send_signal(signal.SIGKILL)
        assert "stopped by signal 15" in caller.communicate(timeout=DEADLINE_SECONDS)[0]
    assert Run(tmp_path).weights()


def test_the_library_transcribes_as_the_program_does(consumer):
    expected = json.loads(run("transcribe", MODEL, AUDIO, "--beam=4", "--format=json").out)
    text, *words = call(consumer, "transcribe", MODEL, AUDIO, "--beam=4").stdout.splitlines()
    assert text == expected["text"] != ""
    assert [(w, float(start), float(end)) for w, start, end in map(str.split, words)] == [
        (word["word"], pytest.approx(word["start"]), pytest.approx(word["end"]))
        for word in expected["words"]
    ]


def test_the_library_reports_bad_input(consumer, tmp_path):
    typo = call(*tiny_job(consumer, tmp_path, "optimization.max_updat=1"), status=2).stderr
    assert typo.startswith("caught error: unknown option")
    lost = call(consumer, "transcribe", MODEL, tmp_path / "lost.wav", status=2).stderr
    assert "caught error" in lost
    assert "lost.wav" in lost
    # Data is read by the run, whose status comes back.
    failed = call(*tiny_job(consumer, tmp_path, f"task.data={tmp_path}"), status=2).stderr
    assert "dict.ltr.txt" in failed
    assert "caught" not in failed


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("optimization.max_up", ["optimization.max_update="]),
        ("+dataset.max_tokens", ["+dataset.max_tokens=", "+dataset.max_tokens_valid="]),
        ("lr_scheduler._name=tri", ["tri_stage"]),
        ("task.data=", []),
        ("--config-dir co", []),
    ],
)
def test_completion(prefix, typed, offered):
    script = f"""
        source {shlex.quote(str(prefix / "share/bash-completion/completions/fairtrain-train"))}
        COMP_LINE={shlex.quote("fairtrain-train " + typed)}
        COMP_POINT=${{#COMP_LINE}}
        _fairtrain_train fairtrain-train
        echo "${{COMPREPLY[@]}}"
    """
    path = f"{prefix / 'bin'}:{os.environ['PATH']}"
    assert call("bash", "-c", script, env={"PATH": path}).stdout.split() == offered
