"""The wheel of `make wheel` in a new environment: its programs, and `import fairtrain`."""

import contextlib
import importlib
import json
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
import time
import venv
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from dictating import FRAME_SECONDS, frames_of, write_audio
from running import (
    BIN,
    CORPUS,
    DEADLINE_SECONDS,
    MODELS,
    ROOT,
    WORLD,
    ClassifierRun,
    Run,
    read_metrics,
    run,
)
from test_beam_search import ARPA, needs_kenlm
from test_install import AUDIO, MODEL, call
from text_reference import TEXT

OUR_PACKAGES = Path(sysconfig.get_path("purelib"))


def packages_of(prefix):
    (folder,) = prefix.glob("lib/python*/site-packages")
    return folder


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Links stand for the dependencies, which would take gigabytes to download."""
    wheels = list(BIN.parent.glob("fairtrain-*.whl"))
    if not wheels:
        pytest.skip("there is no wheel; `make wheel` builds it")
    folder = tmp_path_factory.mktemp("wheel") / "an environment"
    venv.create(folder, symlinks=True)
    pip = (sys.executable, "-m", "pip", "--python", folder / "bin/python")
    call(*pip, "install", "--no-deps", "--no-index", *wheels)
    for path in [OUR_PACKAGES / "torch", *OUR_PACKAGES.glob("torch-*.dist-info")]:
        (packages_of(folder) / path.name).symlink_to(path)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def fairtrain(prefix):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(packages_of(prefix))
        return importlib.import_module("fairtrain")


def test_the_main_job_runs_without_python_or_the_checkout(prefix, tmp_path):
    def program(name, *words):
        return call(prefix / f"bin/fairtrain-{name}", *words, cwd=tmp_path, env={}).stdout

    python = (prefix / "bin").glob("python*")
    hidden = {file.rename(prefix / file.name): file for file in list(python)}
    try:
        sample = Path(program("config", "folder").strip()) / "sample"
        assert sample.is_relative_to(prefix)
        assert "is fit for training" in program("prepare", "--check", sample)
        recipe = ("--config-dir", "configs/finetune", "--config-name", "demo")
        program("train", *recipe, f"{WORLD}=2", "optimization.max_update=2", "hydra.run.dir=run")
        program("checkpoint", "export", "run", "--format=huggingface", "--out=model")
        scores = json.loads(program("eval", "model", "--data", sample, "--subset=valid", "--json"))
    finally:
        for file, place in hidden.items():
            file.rename(place)
    logged = read_metrics(tmp_path / "run/checkpoints", "valid")[-1]
    assert scores["wer"] == pytest.approx(logged["wer"])
    assert str(ROOT) not in (tmp_path / "run/.hydra/config.yaml").read_text()


def test_every_program_is_there_and_needs_only_the_runtimes_of_the_machine(prefix, fairtrain):
    runtimes = re.compile(
        r"(linux-vdso|/lib64/ld-linux|lib(c|m|dl|rt|pthread|resolv|util|z|gcc_s|stdc\+\+)\.so)"
    )
    for name in (file.name for file in BIN.glob("fairtrain-*") if file.suffix != ".py"):
        assert (
            call(prefix / "bin" / name, "--version").stdout == f"{name} {fairtrain.__version__}\n"
        )
        loaded = call("ldd", packages_of(prefix) / "fairtrain/bin" / name, env={}).stdout
        outside = [line.strip() for line in loaded.splitlines() if str(prefix) not in line]
        assert [line for line in outside if not runtimes.match(line)] == []


def test_the_dependency_is_the_libtorch_of_the_build(prefix):
    (metadata,) = packages_of(prefix).glob("fairtrain-*.dist-info/METADATA")
    pin = (ROOT / "tools/requirements/build.txt").read_text().strip()
    assert f"Requires-Dist: {pin}\n" in metadata.read_text()


def test_each_library_has_its_licence(prefix):
    if not shutil.which("dpkg-query"):
        pytest.skip("the licences are collected only on Debian and Ubuntu")
    licences = packages_of(prefix) / "fairtrain/share/doc/fairtrain/third_party"
    copied = list((packages_of(prefix) / "fairtrain.libs").iterdir())
    assert not [file for file in copied if file.name.startswith("libav")], "FFmpeg may be GPL"
    for name in (re.sub(r"-[0-9a-f]{8}\.", ".", file.name) for file in copied):
        package = call("dpkg-query", "--search", f"*/{name}").stdout.split(":")[0]
        assert (licences / package / "copyright").read_text(), name
    for name in (
        "kenlm/LICENSE",
        "arrow/LICENSE.txt",
        "lilcom/LICENSE",
        "common-licenses/LGPL-2.1",
    ):
        assert (licences / name).read_text()


def test_torch_may_lie_elsewhere_but_must_be_the_right_one(prefix, tmp_path):
    copy = tmp_path / "other"
    venv.create(copy, symlinks=True)
    shutil.copy(prefix / "bin/fairtrain-eval", copy / "bin")
    for name in ("fairtrain", "fairtrain.libs"):
        shutil.copytree(packages_of(prefix) / name, packages_of(copy) / name, copy_function=os.link)
    words = (copy / "bin/fairtrain-eval", "--version")
    assert "needs PyPI's torch" in call(*words, status=1).stderr

    (packages_of(copy) / "elsewhere.pth").write_text(str(OUR_PACKAGES))
    assert call(*words).stdout == run("eval", "--version").out
    recipe = "'configs/finetune', 'demo', ['optimization.max_update=1']"
    job = f"import fairtrain; fairtrain.Job({recipe}).train()"
    assert "done training" in call(copy / "bin/python", "-c", job, cwd=tmp_path).stdout


def tiny_job(fairtrain, folder, *overrides):
    _, config_dir, _, name, *rest = Run(folder).arguments(*overrides)
    return fairtrain.Job(config_dir, name, rest)


def test_a_job_trains_as_the_program_does(fairtrain, tmp_path):
    job, direct = tiny_job(fairtrain, tmp_path / "job"), Run(tmp_path / "direct")
    assert (job.config["task"]["data"], job.run_folder) == (str(CORPUS), tmp_path / "job")
    assert job.train() == 0
    direct.train()
    assert [
        row["loss"] for row in read_metrics(job.checkpoint_folder, "train_inner")
    ] == direct.losses()


def test_a_jobs_errors_are_the_programs(fairtrain, tmp_path):
    with pytest.raises(fairtrain.Error, match=r"did you mean 'optimization\.max_update'") as typo:
        tiny_job(fairtrain, tmp_path, "optimization.max_updat=1")
    again = pickle.loads(pickle.dumps(typo.value))
    assert (str(again), again.exit_status) == (str(typo.value), 2)

    job = tiny_job(fairtrain, tmp_path / "run", f"task.data={tmp_path}")
    with pytest.raises(fairtrain.Error) as failed:
        job.train()
    printed = Run(tmp_path / "run", f"task.data={tmp_path}").train(status=2).err
    assert (str(failed.value), failed.value.exit_status) == (printed.strip(), 2)
    assert job.train(check=False) == 2
    with pytest.raises(TypeError, match="list of strings"):
        fairtrain.Job("configs/finetune", "demo", "common.cpu=true")


def test_other_threads_run_while_a_job_trains_and_can_stop_it(fairtrain, tmp_path):
    job = tiny_job(fairtrain, tmp_path, "optimization.max_update=1000000")
    metrics = job.checkpoint_folder / "metrics.jsonl"
    with ThreadPoolExecutor(1) as pool:
        thread = pool.submit(threading.get_native_id).result()
        training = pool.submit(job.train)
        while not (training.done() or (metrics.exists() and metrics.read_text())):
            time.sleep(0.05)
        os.kill(int(Path(f"/proc/self/task/{thread}/children").read_text()), signal.SIGTERM)
        assert training.exception(DEADLINE_SECONDS).exit_status == 128 + signal.SIGTERM
    assert Run(tmp_path).weights()


def test_a_file_and_its_samples_give_the_programs_transcript(fairtrain):
    expected = json.loads(run("transcribe", MODEL, AUDIO, "--beam=4", "--format=json").out)
    model = fairtrain.Transcriber(MODEL, beam=4, cpu=True, lm=None)
    found = model.transcribe(AUDIO)
    assert found.text == expected["text"] != ""
    assert [(word.text, word.start, word.end, word.confidence) for word in found.words] == [
        pytest.approx(tuple(word.values()), abs=1e-3) for word in expected["words"]
    ]
    samples, rate = soundfile.read(AUDIO)
    whole, stereo = soundfile.read(AUDIO, dtype="int16")[0], np.stack([samples * 2, samples * 0])
    arrays = [samples, whole, stereo, stereo.T, samples.tolist()]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda one: model.transcribe(one, rate), arrays)) == [found] * 5


@needs_kenlm
def test_samples_of_another_rate_are_searched_with_a_language_model(fairtrain, dictated, tmp_path):
    (tmp_path / "lm").write_text(ARPA)
    write_audio(tmp_path / "a.wav", frames_of("THE C[UA]T "), rate=48000)
    model = fairtrain.Transcriber(dictated, ["--lm", tmp_path / "lm"])
    assert model.transcribe(*soundfile.read(tmp_path / "a.wav")).text == "THE CAT"


@pytest.mark.parametrize(
    ("audio", "message"),
    [
        ("lost.wav", "cannot open.*\n  at: lost.wav"),
        (np.zeros(0), "no samples"),
        (np.full(16000, np.nan), "not a number\n  at: the samples that were given"),
        (np.zeros((100, 100)), r"shape \(100, 100\)"),
        (np.zeros(16000, np.uint8), "not uint8"),
    ],
)
def test_bad_audio_is_explained(audio, message, fairtrain):
    with pytest.raises(fairtrain.Error, match=message) as caught:
        fairtrain.Transcriber(MODEL).transcribe(audio)
    assert caught.value.exit_status == 2


def test_bad_models_and_flags_are_explained(fairtrain):
    with pytest.raises(fairtrain.Error, match=r"lost\.pt"):
        fairtrain.Transcriber("lost.pt")
    with pytest.raises(fairtrain.Error, match="--baem"):
        fairtrain.Transcriber(MODEL, baem=4)
    with pytest.raises(fairtrain.Error, match="does not read text"):
        fairtrain.TextGenerator(MODEL)


@pytest.mark.parametrize("layer", [1, "logits"])
def test_features_are_the_programs(layer, fairtrain, tmp_path):
    model = MODELS / "wav2vec_ctc_large.pt"
    run("features", model, AUDIO, f"--layer={layer}", "--window-seconds=1", "--out", tmp_path)
    extractor = fairtrain.FeatureExtractor(model, layer, window_seconds=1)
    found = extractor.extract(*soundfile.read(AUDIO))
    np.testing.assert_array_equal(found, np.load(tmp_path / f"{AUDIO.stem}.npy"), strict=True)
    assert len(found) / extractor.frames_per_second == pytest.approx(
        soundfile.info(AUDIO).duration, abs=0.05
    )


def test_alignment_times_the_words(fairtrain, dictated, tmp_path):
    write_audio(tmp_path / "a.wav", ["_"] * 10 + frames_of("THE CAT "))
    aligner = fairtrain.Aligner(dictated)
    words = aligner.align(tmp_path / "a.wav", "The\r\ncat.").words
    assert [(word.text, round(word.start / FRAME_SECONDS)) for word in words] == [
        ("THE", 10),
        ("CAT", 18),
    ]
    assert min(word.confidence for word in words) > 0.9
    with pytest.raises(fairtrain.Error, match="no words"):
        aligner.align(tmp_path / "a.wav", " ")


def test_text_is_generated_as_by_the_program(fairtrain):
    source, data = TEXT / "corpus/translation/test.xx", TEXT / "corpus/joined-bin"
    path = TEXT / "checkpoints/transformer_postln.pt"
    expected = run("generate", data, "--path", path, "--input", source, "--beam=2", "--remove-bpe")
    model = fairtrain.TextGenerator(path, [data], beam=2, remove_bpe=True)
    lines = source.read_text().splitlines()
    assert model.generate([*lines, ""]) == [*expected.out.splitlines(), ""]
    assert model.generate(lines[0]) == expected.out.splitlines()[0] != ""


def press_ctrl_c():
    raise KeyboardInterrupt


def interrupt(call, act=press_ctrl_c, raises=KeyboardInterrupt):
    """Calls `act` at the third signal that is handled within one instruction of `call`. A call that
    let no handler run would see at most one, as it returned."""
    places = Counter()

    def handle(_, frame):
        place = frame.f_code, frame.f_lasti
        places[place] += 1
        if frame.f_code.co_filename.endswith("_models.py") and places[place] == 3:
            act()

    earlier = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    try:
        with pytest.raises(raises) as caught:
            call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
    return str(caught.value)


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    file = tmp_path_factory.mktemp("long") / "long.wav"
    soundfile.write(file, np.resize(soundfile.read(AUDIO)[0], 1200 * 16000), 16000)
    return file


def test_ctrl_c_ends_a_long_call_and_leaves_the_model_usable(fairtrain, long, tmp_path):
    transcriber = fairtrain.Transcriber(MODEL, window_seconds=2)
    before = transcriber.transcribe(AUDIO)
    interrupt(lambda: transcriber.transcribe(long))
    assert transcriber.transcribe(AUDIO) == before

    classifier = ClassifierRun(tmp_path / "classifier")
    classifier.train("optimization.max_update=1")
    interrupt(lambda: fairtrain.Transcriber(classifier.folder, window_seconds=2).transcribe(long))
    interrupt(lambda: fairtrain.FeatureExtractor(MODEL, 1, window_seconds=2).extract(long))
    # This is one window, so the search must notice.
    samples = np.resize(soundfile.read(AUDIO)[0], 39 * 16000)
    interrupt(lambda: fairtrain.Aligner(MODEL).align(samples, "THE CAT " * 200))
    path, data = TEXT / "checkpoints/transformer_postln.pt", TEXT / "corpus/joined-bin"
    lines = (TEXT / "corpus/translation/test.xx").read_text().splitlines()
    interrupt(lambda: fairtrain.TextGenerator(path, [data], batch_size=1).generate(100 * lines))


def test_a_signal_handler_that_calls_the_busy_model_gets_an_error(fairtrain, long):
    model = fairtrain.Transcriber(MODEL, window_seconds=2)
    message = interrupt(
        lambda: model.transcribe(long), lambda: model.transcribe(AUDIO), fairtrain.Error
    )
    assert "within one of its own calls" in message


def test_ctrl_c_ends_the_wait_for_another_threads_call(fairtrain, long):
    model = fairtrain.Transcriber(MODEL, window_seconds=2)
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(model.transcribe, long)
        while not (busy.done() or is_open(long)):
            time.sleep(0.001)
        interrupt(lambda: model.transcribe(AUDIO))
        assert busy.result().duration == 1200


def test_python_exits_cleanly_while_a_daemon_thread_transcribes(prefix, long):
    script = f"""
import fairtrain, threading, time
model = fairtrain.Transcriber({str(MODEL)!r}, window_seconds=2)
def work():
    while True:
        model.transcribe({str(long)!r})
threading.Thread(target=work, daemon=True).start()
time.sleep(0.5)
"""
    variables = os.environ | {"PYTHONPATH": str(packages_of(prefix))}
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=variables,
        capture_output=True,
        timeout=DEADLINE_SECONDS,
        check=False,
    )
    assert done.returncode == 0 and b"Traceback" not in done.stderr, done.stderr


def is_open(file):
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # It was closed meanwhile.
            if link.samefile(file):
                return True
    return False
