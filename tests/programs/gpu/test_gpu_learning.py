"""A model learns in 16 bits, and decodes on the device as it does on the CPU."""

import json

import pytest
from devices import PRECISIONS, TUNED
from running import CORPUS, MODELS, ROOT, SPEECH, run

SAMPLE = ROOT / "sample"


def some_words(folder):
    """Six one-word utterances of the bundled sample, as both subsets."""
    folder.mkdir()
    (folder / "dict.ltr.txt").symlink_to(SAMPLE / "dict.ltr.txt")
    root, *rows = (SAMPLE / "train.tsv").read_text().splitlines()
    labels = (SAMPLE / "train.ltr").read_text().splitlines()
    words = {label: row for label, row in zip(labels, rows, strict=True) if label.count("|") == 1}
    chosen = sorted(words)[:6]
    for subset in ("train", "valid"):
        (folder / f"{subset}.tsv").write_text(
            "\n".join([str(SAMPLE / root), *map(words.get, chosen)])
        )
        (folder / f"{subset}.ltr").write_text("\n".join(chosen))
    return folder


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_words_are_learnt_from_random_weights(precision, device, recipe_run, tmp_path):
    """Real digits where they are at hand, else the bundled sample. A CPU learns six words of it."""
    recipe, overrides, most_errors = "configs/finetune/demo.yaml", [], 25
    if not device.is_gpu:
        overrides = [f"task.data={some_words(tmp_path / 'words')}", *device.encoder("base", 1)]
        overrides += ["optimization.max_update=100", "optimization.lr=0.02", "model.dropout=0"]
        overrides += ["model.feature_grad_mult=0", "model.w2v_args.model.extractor_mode=default"]
        overrides += ["dataset.validate_interval=100", "checkpoint.no_save=true"]
    elif (SPEECH / "digits").is_dir():
        recipe, most_errors = "tests/fixtures/recipes/digits.yaml", 10
        overrides = [f"task.data={SPEECH / 'digits'}"]
    learner = recipe_run(recipe, *overrides, *TUNED, *PRECISIONS[precision])
    device.train(learner)
    errors = learner.metrics("valid")[-1]["wer"]
    print(f"{recipe} in {precision}: {errors:.1f}% word errors")
    assert errors <= most_errors


@pytest.mark.parametrize("search", [(), ("--beam", 4)])
def test_batches_on_the_device_decode_as_single_utterances_on_the_cpu(search, device, tmp_path):
    def decode(*flags):
        arguments = ("--data", CORPUS, "--subset", "train", "--out", tmp_path, "--json")
        result = run("eval", MODELS / "wav2vec_ctc_base.pt", *arguments, *search, *flags)
        assert "using the CPU" not in result.err
        return (tmp_path / "train.hyp.trn").read_text().splitlines(), json.loads(result.out)

    expected = decode("--cpu", "--batch-seconds", 0.001)
    hypotheses = [line.rpartition(" (")[0] for line in expected[0]]
    assert len(set(hypotheses)) > len(hypotheses) / 2
    assert decode("--batch-seconds", 1000) == expected


def test_a_long_recording_gets_the_cpus_words_and_times(device, dictated, tmp_path):
    from dictating import frames_of, write_audio

    file = write_audio(tmp_path / "talk.flac", frames_of("YELLOW GEESE FALL ") * 40)
    on_cpu = run("transcribe", dictated, file, "--format", "json", "--cpu")
    in_windows = run("transcribe", dictated, file, "--format", "json", "--window-seconds", 3)
    assert "using the CPU" not in in_windows.err
    assert json.loads(in_windows.out) == json.loads(on_cpu.out)
    assert json.loads(on_cpu.out)["text"] == " ".join(["YELLOW GEESE FALL"] * 40)
