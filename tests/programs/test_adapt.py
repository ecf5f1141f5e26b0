"""The recipe that fits itself to the data."""

import re

import pytest
import soundfile
from preparing import noise, write
from running import CORPUS, MODELS, ROOT, load_checkpoint, read_metrics, run

ADAPT = ("--config-dir", ROOT / "configs/finetune", "--config-name", "adapt")
MODEL = f"model.w2v_path={MODELS / 'wav2vec_ctc_base.pt'}"


def choices(log):
    hours, chosen = re.search(
        r"for ([\d.]+) hours of training audio, the recipe chose (.*)", log
    ).groups()
    return float(hours), dict(pair.split("=") for pair in chosen.split())


@pytest.mark.parametrize(
    ("rows", "hours", "expected"),
    [
        (36, 0.1, ["1000", "100", "50", "[0.1,0.4,0.5]"]),
        (5760, 16, ["18000", "500", "900", "[0.1,0.4,0.5]"]),
        (29160, 81, ["60800", "500", "3040", "[0.0329,0.4671,0.5]"]),
    ],
)
def test_the_choices_follow_the_hours(rows, hours, expected, corpus, tmp_path):
    soundfile.write(corpus / "ten.wav", noise(5), 8000)
    write(corpus / "train.tsv", ".\n" + "ten.wav\t80000\n" * rows)
    # With labels for no row, the run ends before it trains.
    write(corpus / "train.ltr", "")
    log = run("train", *ADAPT, MODEL, f"task.data={corpus}", cwd=tmp_path, status=2).text
    found, chosen = choices(log)
    assert found == hours and list(chosen.values()) == expected


def test_a_number_of_epochs_sets_the_length(corpus, tmp_path):
    soundfile.write(corpus / "ten.wav", noise(10), 16000)
    write(corpus / "train.tsv", ".\n" + "ten.wav\t160000\n" * 250)
    command = (*ADAPT, MODEL, f"task.data={corpus}", "optimization.max_epoch=2")
    _, chosen = choices(run("train", *command, cwd=tmp_path, status=2).text)
    assert chosen["optimization.max_update"] == "209"


def test_what_the_user_sets_wins_and_the_run_resumes(tmp_path):
    command = (*ADAPT, MODEL, f"task.data={CORPUS}", "dataset.batch_size=2")
    command += ("optimization.max_update=60", "model.freeze_finetune_updates=1")
    _, chosen = choices(run("train", *command, cwd=tmp_path).text)
    assert list(chosen) == ["dataset.validate_interval_updates", "lr_scheduler.phase_ratio"]
    (folder,) = tmp_path.glob("outputs/adapt-*/checkpoints")
    assert "DIGEST" not in str(folder)
    assert [row["num_updates"] for row in read_metrics(folder, "valid")] == [50, 60]
    config = load_checkpoint(folder / "checkpoint_best.pt")["fairtrain"]["config"]
    assert config["model"]["freeze_finetune_updates"] == 1
    assert "@ 60 updates" in run("train", *command, cwd=tmp_path).out
