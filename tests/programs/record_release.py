"""Records what test_release.py expects, from the programs in FAIRTRAIN_BIN.

tests/fixtures/release-0.1.0/README.md says how to run it.
"""

import json
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import public_names
from public_names import RELEASE
from running import command, read_metrics, read_until, run

UPDATES_PER_EPOCH = 12
OUTPUTS = [
    "eval models/wav2vec_ctc_base.pt --data data --subset valid --json",
    "transcribe models/wav2vec_ctc_base.pt data/audio/valid_00.flac --format json",
    "checkpoint info models/wav2vec_ctc_base.pt --json",
    "train -cd models -cn wav2vec2_base task.data=data optimization.max_update=3",
    "train -cd recipes -cn fine_tuning optimization.max_update=3 --fp16 --half-on-cpu",
]
# Between them they choose every task, model, criterion and schedule.
EXPERIMENTS = [
    "-cd configs/finetune -cn base model.w2v_path=w2v.pt",
    "-cd configs/finetune -cn large_960h model.w2v_path=w2v.pt common.bf16=true",
    "-cd configs/finetune -cn hubert_base_10h model.w2v_path=hubert.pt task.label_dir=labels",
    "-cd configs/finetune -cn demo lr_scheduler.final_lr_scale=0.2",
    "-cd configs/finetune/multi -cn 100h model.w2v_path=w2v.pt",
    "-cd configs/finetune/add -cn 100h model.w2v_path=w2v.pt",
    "-cd configs/pretrain -cn wav2vec2_base",
    "-cd configs/pretrain -cn hubert_large task.label_dir=labels model.label_rate=50",
    "-cd recipes -cn sharded ~lr_scheduler lr_scheduler=cosine common.kernels=fused",
    "-cd recipes -cn sharded ~lr_scheduler lr_scheduler=inverse_sqrt --update-freq 4 --seed 2",
    "-cd recipes -cn sharded ~lr_scheduler distributed_training.ddp_backend=no_c10d",
    "-cd recipes -cn fine_tuning -m model.mask_prob=0.5,0.65",
]
WITHOUT_DATA = "task.data=missing common.cpu=true distributed_training.distributed_world_size=1"


def stop_and_finish(recipe, folder):
    """Stores a run as SIGTERM left it in its first epoch, and returns how it then went on."""
    arguments = ["--config-dir", "recipes", "--config-name", recipe]
    with subprocess.Popen(
        command("train", *arguments), cwd=folder, stdout=subprocess.PIPE, text=True
    ) as process:
        read_until(process, '"num_updates": "4"')
        process.terminate()
        process.communicate()
    assert process.returncode == 128 + signal.SIGTERM
    (checkpoints,) = folder.glob("outputs/*/checkpoints")
    updates = read_metrics(checkpoints)[-1]["num_updates"]
    assert updates < UPDATES_PER_EPOCH - 2, "the signal came too late; record again"
    (RELEASE / recipe).mkdir(exist_ok=True)
    for name in ("checkpoint_last.pt", "metrics.jsonl"):
        shutil.copy(checkpoints / name, RELEASE / recipe)
    run("train", *arguments, cwd=folder)
    shutil.copy(checkpoints / "metrics.jsonl", RELEASE / recipe / "finished.jsonl")
    return str(checkpoints.parent.relative_to(folder))


def write(name, content):
    """As JSON with a line for each key."""
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items()]
    (RELEASE / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main():
    stopped = {}
    for recipe in ("fine_tuning", "hubert", "sharded"):
        with tempfile.TemporaryDirectory() as name:
            stopped[recipe] = stop_and_finish(recipe, public_names.link_inputs(Path(name)))
    write("stopped_runs", stopped)

    options = public_names.options()
    write("options", options)
    names = {key.rpartition(".")[2] for key in options if not key.startswith("hydra.")} - {"_name"}
    option_flags = sorted("--" + name.replace("_", "-") for name in names)
    write("option_flags", public_names.keys_set_by(option_flags))
    write("flags", {words: public_names.flags(words) for words in public_names.COMMANDS})
    write("output_fields", {words: public_names.output_fields(words) for words in OUTPUTS})
    commands = [f"{words} {WITHOUT_DATA}" for words in EXPERIMENTS]
    write("run_folders", {words: public_names.default_folder(words) for words in commands})


if __name__ == "__main__":
    main()
