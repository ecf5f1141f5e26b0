"""K-wav2vec's recipes, on Korean that espeak-ng speaks."""

import json
import random
import subprocess
import unicodedata

import numpy as np
import pytest
import soundfile
import soxr
import torch
import yaml
from comparing import assert_identical
from dictating import write_subset
from launching import need
from running import CORPUS, MODELS, ROOT, WORLD, Run, run

WORDS = ["하나", "둘", "셋", "사과", "학교", "바람", "오늘", "김치"]
RECIPES = ROOT / "configs/finetune"
ADDED = "w2v_encoder.additional_layer.1.fc1.weight"


def speak(text, file, speed):
    """Headerless, as KsponSpeech is, with a second of silence ahead."""
    wave = file.with_suffix(".wav")
    subprocess.run([need("espeak-ng"), "-v", "ko", "-s", str(speed), "-w", wave, text], check=True)
    samples, rate = soundfile.read(wave)
    wave.unlink()
    samples = np.append(np.zeros(16000), soxr.resample(samples, rate, 16000))
    file.write_bytes((samples * 20000).astype("<i2").tobytes())


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, choose = tmp_path_factory.mktemp("korean"), random.Random(0)
    for subset, count in (("train", 200), ("dev", 20)):
        (folder / subset).mkdir()
        for number in range(count):
            text = " ".join(choose.choices(WORDS, k=choose.randint(1, 3)))
            speak(text, folder / subset / f"{number}.pcm", choose.randint(150, 190))
            (folder / subset / f"{number}.txt").write_text(f"b/ {text}. n/")
        options = ("--subset", subset, "--units", "multi", "--kspon", "spelling")
        run("prepare", folder / subset, "--out", folder / "data", *options)
    return folder / "data"


class Korean(Run):
    def __init__(self, folder, kind, data, *overrides):
        super().__init__(folder, f"task.data={data}", *overrides)
        self.kind = kind

    def arguments(self, *overrides):
        return [
            *("--config-dir", RECIPES / self.kind, "--config-name", "960h"),
            *(f"hydra.run.dir={self.folder}", f"model.w2v_path={MODELS / 'wav2vec2_base.pt'}"),
            *(f"{WORLD}=1", "dataset.batch_size=8", "common.log_interval=1"),
            *("model.mask_channel_length=4", "optimization.max_update=4"),
            *self.overrides,
            *overrides,
        ]


@pytest.fixture(scope="module")
def learnt(data, tmp_path_factory):
    demo = yaml.safe_load((RECIPES / "demo.yaml").read_text())
    shape = demo["model"]["w2v_args"]["model"] | {"layer_norm_first": False, "encoder_layers": 1}
    ours = Korean(tmp_path_factory.mktemp("learnt"), "multi", data, "model.w2v_path=null")
    ours.train(
        *(f"model.w2v_args.model.{key}={json.dumps(value)}" for key, value in shape.items()),
        *("model.additional_layers=1", "model.apply_mask=false", "model.layerdrop=0"),
        *("model.feature_grad_mult=1", "task.normalize=true", "optimization.update_freq=1"),
        *("optimization.max_update=900", "optimization.lr=2e-3", "optimization.clip_norm=5"),
        *("dataset.validate_interval=100", "checkpoint.save_interval=100"),
    )
    return ours


def score(model, data, *options):
    return json.loads(run("eval", model, "--data", data, "--subset", "dev", "--json", *options).out)


def test_prepare_writes_graphemes_and_syllables(data):
    words = (data / "dev.wrd").read_text().splitlines()
    assert {word for line in words for word in line.split()} == set(WORDS)
    for file, form in (("dev.ltr", "NFKD"), ("add_dev.ltr", "NFC")):
        letters = [" ".join(unicodedata.normalize(form, f"{w} ").replace(" ", "|")) for w in words]
        assert (data / file).read_text().splitlines() == letters
    assert len((data / "add_dict.ltr.txt").read_text().splitlines()) == len(set("".join(WORDS))) + 1
    run("prepare", "--check", data)


@pytest.mark.parametrize(
    ("side", "words"), [("spelling", "어 2개 그그 PC방"), ("pronunciation", "어 두 개 그그 피씨방")]
)
def test_kspon_marks(side, words, data, tmp_path):
    audio = data.parent / "dev/0.pcm"
    text = "o/ 어/ (2개)/(두 개) 그+그* (PC)/(피씨)방? l/"
    (tmp_path / "dev.trn").write_text(f"{audio} :: {text}\n")
    run("prepare", tmp_path / "dev.trn", "--out", tmp_path, "--subset", "dev", "--kspon", side)
    assert (tmp_path / "dev.wrd").read_text() == f"{words}\n"


def test_both_alphabets_are_learnt_and_decoded_jointly(learnt, data):
    last, model = learnt.metrics("dev")[-1], learnt.checkpoints / "checkpoint_best.pt"
    assert last["wer"] < 20 and last["add_wer"] < 20
    assert score(model, data, "--decoder", "first")["wer"] == pytest.approx(last["wer"])
    assert score(model, data, "--decoder", "second")["wer"] == pytest.approx(last["add_wer"])
    for options in ([], ["--decoder", "max"], ["--add-weight", 0.9, "--beam", 5]):
        assert score(model, data, *options)["wer"] <= max(last["wer"], last["add_wer"])
    errors = run("eval", model, "--data", data, "--subset", "dev", "--lexicon", "x", status=2).err
    assert "--decoder second" in errors


def test_word_times_are_those_of_the_file_with_its_silence(learnt, data):
    file = data.parent / "dev/0.pcm"
    model = learnt.checkpoints / "checkpoint_best.pt"
    heard = json.loads(run("transcribe", model, file, "--format", "json").out)
    assert heard["text"] == unicodedata.normalize("NFC", heard["text"])
    assert (
        0.9 < heard["words"][0]["start"] < heard["words"][-1]["end"] <= file.stat().st_size / 32000
    )


def test_it_is_averaged_and_its_syllables_exported(learnt, data, tmp_path):
    model, copy = learnt.checkpoints / "checkpoint_best.pt", tmp_path / "copy.pt"
    copy.write_bytes(model.read_bytes())
    run("checkpoint", "average", model, copy, "--out", tmp_path / "mean.pt")
    assert score(tmp_path / "mean.pt", data) == score(model, data)

    content = learnt.checkpoint()
    content["fairtrain"]["config"]["task"]["del_silence"] = False
    torch.save(content, copy)
    run("checkpoint", "export", copy, "--format", "huggingface", "--out", tmp_path / "plain")
    assert score(tmp_path / "plain", data) == score(copy, data, "--decoder", "second")


def test_the_second_loss_waits_for_its_update_and_a_run_resumes(data, tmp_path):
    overrides = (
        "criterion.multi_use_update=2",
        "lr_scheduler._name=fixed",
        "~lr_scheduler.phase_ratio",
    )
    overrides += ("~lr_scheduler.final_lr_scale", "dataset.disable_validation=true")
    straight, resumed = (Korean(tmp_path / name, "multi", data, *overrides) for name in "ab")
    straight.train()
    weights = []
    for updates in (1, 2, 4):
        resumed.train(f"optimization.max_update={updates}")
        weights.append(resumed.weights()[ADDED])
    assert torch.equal(weights[0], weights[1]) and not torch.equal(weights[1], weights[2])
    assert_identical(resumed, straight)
    rows = straight.metrics("train_inner")
    assert rows[2]["loss"] - rows[2]["add_loss"] == pytest.approx(rows[1]["loss"], rel=0.5)
    assert "2 additional layers" in resumed.train("model.additional_layers=1", status=2).err


def test_the_added_layers_train_while_the_encoder_is_frozen(data, tmp_path):
    ours = Korean(tmp_path, "add", data, "model.freeze_finetune_updates=9", "task.del_silence=True")
    ours.train("optimization.max_update=1")
    before = ours.weights()
    ours.train(f"{WORLD}=2", "model.additional_layers=2")
    changed = {name for name, now in ours.weights().items() if not torch.equal(now, before[name])}
    assert changed == {name for name in before if "w2v_model" not in name}
    assert ADDED in changed
    model = ours.checkpoints / "checkpoint_last.pt"
    assert score(model, data)["wer"] == pytest.approx(ours.metrics("dev")[-1]["wer"])


@pytest.mark.parametrize(
    ("kind", "override", "message"),
    [
        ("multi", "criterion._name=ctc", "set criterion._name=multi_ctc"),
        ("multi", "task._name=audio_finetuning", "set task._name=audio_multitraining"),
        ("multi", f"task.data={CORPUS}", "add_dict.ltr.txt"),
        ("single", "criterion._name=multi_ctc", "two output layers"),
    ],
)
def test_what_is_refused(kind, override, message, data, tmp_path):
    assert message in Korean(tmp_path, kind, data, override).train(status=2).err


def test_swer_forgives_only_the_spacing_of_right_letters(dictated, tmp_path):
    pairs = [("ONETWO SI X", "ONE TWO SIX"), ("ONESWO", "ONE TWO")]
    scores = json.loads(run("eval", dictated, *write_subset(tmp_path, "dev", pairs), "--json").out)
    assert (scores["wer"], scores["swer"]) == (100, 40)
