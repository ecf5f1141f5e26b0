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


def test_a_small_model_learns_digits_from_random_weights(speech, tmp_path):
    run(
        "train",
        *("--config-dir", ROOT / "tests/data/recipes", "--config-name", "digits"),
        *(f"task.data={speech / 'digits'}", f"hydra.run.dir={tmp_path}"),
        timeout=HOUR,
    )
    last = read_metrics(tmp_path / "checkpoints", "valid")[-1]
    print(f"\nfrom random weights: {last}")
    assert last["wer"] <= 10
