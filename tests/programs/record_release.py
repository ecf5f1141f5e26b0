"""Records what test_release.py expects of a release, from the programs in FAIRTRAIN_BIN.

docs/development.md says how to run it.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import public_names
from running import read_metrics, run

STOP_AT_UPDATE = 4
OUTPUTS = [
    "eval models/wav2vec_ctc_base.pt --data data --subset valid --json",
    "transcribe models/wav2vec_ctc_base.pt data/audio/valid_00.flac --format json",
    "checkpoint info models/wav2vec_ctc_base.pt --json",
    "train -cd models -cn wav2vec2_base task.data=data optimization.max_update=3",
    "train -cd recipes -cn lora --fp16 --half-on-cpu",
    "align models/wav2vec_ctc_base.pt data/audio/valid_00.flac release/clips/valid.wrd"
    " --format json",
    "eval release/classifier/checkpoint_last.pt --data data --subset valid --json",
    "compare release/lora release/translation --json",
    "generate --path release/translation/checkpoint_last.pt --input text/corpus/translation/test.xx"
    " --max-len-b 3 --json",
]
# Between them they choose the tasks, models and criteria that the first release lacked.
EXPERIMENTS = [
    "-cd configs/finetune -cn adapt model.w2v_path=w2v.pt",
    "-cd configs/finetune -cn adapt model.w2v_path=w2v.pt optimization.lora_rank=8",
    "-cd configs/finetune -cn classify model.w2v_path=w2v.pt model.keep_layers=2",
    "-cd configs/zipformer -cn little_data task.bpe_model=bpe.model",
    "-cd configs/av_hubert/pretrain -cn base_lrs3_iter1",
    "-cd configs/av_hubert/finetune -cn base_lrs3_30h model.w2v_path=av.pt"
    " task.tokenizer_bpe_model=pieces.model",
    "-cd recipes -cn translation -m model.dropout=0.1,0.3",
]
WITHOUT_DATA = "task.data=missing common.cpu=true distributed_training.distributed_world_size=1"


def stop_and_finish(release, recipe, folder):
    """Stores a run that stopped in the middle of its first epoch, and how it then went on.

    Returns the run's folder.
    """
    arguments = ["--config-dir", "recipes", "--config-name", recipe]
    run("train", *arguments, f"optimization.max_update={STOP_AT_UPDATE}", cwd=folder)
    (checkpoints,) = folder.glob("outputs/*/checkpoints")
    (release / recipe).mkdir(exist_ok=True)
    for name in ("checkpoint_last.pt", "metrics.jsonl"):
        shutil.copy(checkpoints / name, release / recipe)
    run("train", *arguments, cwd=folder)
    following = read_metrics(checkpoints, "train_inner")[STOP_AT_UPDATE]
    assert following["epoch"] == 1, f"{recipe} needs smaller batches"
    shutil.copy(checkpoints / "metrics.jsonl", release / recipe / "finished.jsonl")
    return str(checkpoints.parent.relative_to(folder))


def main():
    version = run("config", "--version").out.split()[1]
    release = public_names.FIXTURES / f"release-{version}"
    recipes = sorted(file.stem for file in release.glob("recipes/*.yaml"))
    if not recipes or any(release.glob("*.json")):
        sys.exit(f"{release} must have recipes, and nothing recorded yet")

    stopped = {}
    for recipe in recipes:
        with tempfile.TemporaryDirectory() as name:
            folder = public_names.link_inputs(Path(name), release)
            stopped[recipe] = stop_and_finish(release, recipe, folder)

    options = public_names.options()
    names = {key.rpartition(".")[2] for key in options if not key.startswith("hydra.")} - {"_name"}
    option_flags = sorted("--" + name.replace("_", "-") for name in names)
    outputs = [*OUTPUTS, *(f"train -cd recipes -cn {recipe}" for recipe in recipes)]
    experiments = [f"{words} {WITHOUT_DATA}" for words in EXPERIMENTS]
    tables = {
        "stopped_runs": stopped,
        "options": options,
        "library": {"functions": public_names.exported_functions()},
        "option_flags": public_names.keys_set_by(option_flags),
        "flags": {words: public_names.flags(words) for words in public_names.COMMANDS},
        "output_fields": {words: public_names.output_fields(words, release) for words in outputs},
        "run_folders": {
            words: public_names.default_folder(words, release) for words in experiments
        },
    }
    for name, table in tables.items():
        lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in table.items()]
        (release / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
