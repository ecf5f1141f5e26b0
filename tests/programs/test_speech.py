"""Real speech and a published model. These take minutes, and run with `make test-speech`."""

import json

import pytest
from running import ROOT, read_metrics, run

pytestmark = pytest.mark.speech
HOUR = 3600


@pytest.fixture(scope="module")
def published():
    from huggingface_hub import snapshot_download

    return snapshot_download(
        "facebook/wav2vec2-base-960h", allow_patterns=["*.json", "*.safetensors"]
    )


def word_error_rate(model, data, subset):
    result = run("eval", model, "--data", data, "--subset", subset, "--json", timeout=HOUR)
    print(f"\n{model} on {data.name}: {result.out}", end="")
    return json.loads(result.out)["wer"]


def test_the_published_model_scores_librispeech(published, speech):
    assert word_error_rate(published, speech / "librispeech", "dev") <= 4.5


def test_the_published_model_gives_transformers_transcripts(published, speech):
    import soundfile
    import torch
    from transformers import AutoModelForCTC, AutoProcessor

    files = sorted((speech / "librispeech").rglob("*.flac"))
    ours = run("transcribe", published, *files, timeout=HOUR).out.splitlines()
    processor, model = (
        AutoProcessor.from_pretrained(published),
        AutoModelForCTC.from_pretrained(published),
    )
    theirs = []
    for file in files:
        audio, rate = soundfile.read(file)
        with torch.no_grad():
            logits = model(**processor(audio, sampling_rate=rate, return_tensors="pt")).logits
        theirs.append(f"{file}\t{' '.join(processor.decode(logits[0].argmax(-1)).split())}")
    assert len(ours) == 96
    assert ours == theirs


def test_fine_tuning_the_published_model_halves_its_errors_on_digits(published, speech, tmp_path):
    before = word_error_rate(published, speech / "digits", "valid")
    run(
        "train",
        *("--config-dir", ROOT / "configs/finetune", "--config-name", "base"),
        *(
            f"task.data={speech / 'digits'}",
            f"model.w2v_path={published}",
            f"hydra.run.dir={tmp_path}",
        ),
        *("dataset.batch_size=8", "optimization.max_update=100", "optimization.lr=1e-4"),
        *("model.apply_mask=false", "dataset.disable_validation=true"),
        timeout=HOUR,
    )
    model = tmp_path / "checkpoints/checkpoint_last.pt"
    assert word_error_rate(model, speech / "digits", "valid") <= before / 2


def train_on_digits(recipe, folder, *overrides):
    recipes = ("--config-dir", ROOT / "tests/fixtures/recipes", "--config-name", recipe)
    run("train", *recipes, f"hydra.run.dir={folder}", *overrides, timeout=HOUR)
    last = read_metrics(folder / "checkpoints", "valid")[-1]
    print(f"\n{recipe} {folder.name}: {last}")
    return last


def test_a_small_model_learns_digits_from_random_weights(speech, tmp_path):
    assert (
        train_on_digits("digits", tmp_path / "all", f"task.data={speech / 'digits'}")["wer"] <= 10
    )


def test_a_small_zipformer_learns_digits_from_random_weights(speech, tmp_path):
    from preparing import rows, write

    digits, pieces = speech / "digits", tmp_path / "data"
    listed = "".join(f"{file}\t{words}\n" for file, words in rows(digits, "train"))
    table = write(tmp_path / "list.tsv", "path\ttext\n" + listed)
    units = ("--units", "sentencepiece", "--bpe", "--valid-percent", 0)
    run("prepare", table, *units, "--out", pieces, timeout=HOUR)
    run(
        "train",
        *("--config-dir", ROOT / "configs/zipformer", "--config-name", "little_data"),
        *(f"task.data={digits}", f"task.bpe_model={pieces / 'sentencepiece.model'}"),
        f"hydra.run.dir={tmp_path}",
        timeout=HOUR,
    )
    assert word_error_rate(tmp_path / "checkpoints/checkpoint_last.pt", digits, "valid") <= 5


def test_the_published_model_learns_the_speakers_of_the_digits(published, speech, tmp_path):
    digits = speech / "digits"
    for subset in ("train", "valid"):
        root, *rows = (digits / f"{subset}.tsv").read_text().splitlines()
        (tmp_path / f"{subset}.tsv").write_text("\n".join([str(digits / root), *rows]))
        (tmp_path / f"{subset}.label").write_text("\n".join(row.split("_")[1] for row in rows))
    run(
        "train",
        *("--config-dir", ROOT / "configs/finetune", "--config-name", "classify"),
        *(f"task.data={tmp_path}", f"model.w2v_path={published}", f"hydra.run.dir={tmp_path}"),
        *("optimization.max_update=150", "model.keep_layers=2"),
        timeout=HOUR,
    )
    last = read_metrics(tmp_path / "checkpoints", "valid")[-1]
    print(f"\nspeakers: {last}")
    assert last["accuracy"] > 95


@pytest.fixture(scope="module")
def few_labels(speech, tmp_path_factory):
    """The digits, with every tenth training utterance; and the overrides that fine-tune on them."""
    folder, digits = tmp_path_factory.mktemp("tenth"), speech / "digits"
    (folder / "dict.ltr.txt").symlink_to(digits / "dict.ltr.txt")
    for subset, step in (("train", 10), ("valid", 1)):
        root, *rows = (digits / f"{subset}.tsv").read_text().splitlines()
        (folder / f"{subset}.tsv").write_text("\n".join([str(digits / root), *rows[::step]]))
        labels = (digits / f"{subset}.ltr").read_text().splitlines()
        (folder / f"{subset}.ltr").write_text("\n".join(labels[::step]))
    return [f"task.data={folder}", "optimization.max_update=1000", "dataset.validate_interval=20"]


def test_a_tenth_of_the_labels_from_random_weights(few_labels, tmp_path):
    assert train_on_digits("digits", tmp_path / "tenth", *few_labels)["wer"] < 100


def test_a_tenth_of_the_labels_with_augmentation(few_labels, tmp_path):
    from preparing import noise, record, write
    from workloads import write_impulse_responses

    record(tmp_path / "white.wav", noise(10))
    noises = write(tmp_path / "noises.tsv", ".\nwhite.wav\t160000\n")
    settings = ["speeds=[0.9,1.0,1.1]", f"noise_manifest={noises}"]
    settings.append(f"rir_manifest={write_impulse_responses(tmp_path)}")
    augmented = [f"task.augment.{setting}" for setting in settings]
    assert train_on_digits("digits", tmp_path / "augmented", *few_labels, *augmented)["wer"] < 100


@pytest.mark.parametrize(
    ("recipe", "accuracy"), [("digits_wav2vec2", "accuracy"), ("digits_hubert", "correct_m_0")]
)
def test_pre_training_learns_and_fine_tunes(recipe, accuracy, speech, few_labels, tmp_path):
    overrides = [f"task.data={speech / 'digits'}"]
    if recipe == "digits_hubert":
        run("units", speech / "digits", "--out", tmp_path / "units")
        overrides.append(f"task.label_dir={tmp_path / 'units'}")
    # Guessing gets 1 in 51 and about 1 in 100.
    assert train_on_digits(recipe, tmp_path / "all", *overrides)[accuracy] > 0.15
    model = f"model.w2v_path={tmp_path / 'all/checkpoints/checkpoint_last.pt'}"
    assert train_on_digits("digits", tmp_path / "tenth", *few_labels, model)["wer"] < 100


def test_joined_utterances_are_aligned_and_cut_at_their_true_boundaries(
    published, speech, tmp_path
):
    import numpy as np
    import soundfile
    from preparing import lines, record, rows, write

    utterances = rows(speech / "librispeech", "dev")[::3]
    samples = [soundfile.read(file)[0] for file, _ in utterances]
    ends = np.cumsum([len(part) / 16000 for part in samples])
    audio = record(tmp_path / "joined.flac", np.concatenate(samples))
    texts = [words for _, words in utterances]

    text = write(tmp_path / "all.txt", "\n".join(texts))
    words = json.loads(run("align", published, audio, text, "--format", "json").out)["words"]
    owners = np.repeat(range(len(texts)), [len(line.split()) for line in texts])
    assert np.searchsorted(ends, [word["start"] for word in words]).tolist() == owners.tolist()
    assert np.searchsorted(ends, [word["end"] for word in words]).tolist() == owners.tolist()

    # One utterance has no text, and another has the wrong one.
    spoiled = [*texts[:5], *texts[6:20], texts[2], *texts[21:]]
    text = write(tmp_path / "spoiled.txt", "\n".join(spoiled))
    run("align", published, audio, text, "--out", tmp_path / "data")
    pieces = [json.loads(line) for line in lines(tmp_path / "data/train.pieces.jsonl")]
    for piece in pieces:
        start, end = piece["offset"], piece["offset"] + piece["duration"]
        inside = [
            word["word"] for word in words if start <= (word["start"] + word["end"]) / 2 <= end
        ]
        assert " ".join(inside) == piece["text"]
    kept = sum(len(piece["text"].split()) for piece in pieces)
    true = sum(len(line.split()) for i, line in enumerate(texts) if i not in (5, 20))
    print(f"\n{len(words)} words in {ends[-1]:.0f} s; of {true} with true text, {kept} were kept")
    assert kept > 0.85 * true
