"""fairtrain-checkpoint info and average."""

import json
import shutil

import pytest
import safetensors.torch
import torch
from running import CORPUS, MODELS, Run, load_checkpoint, run

SYMBOLS = ["<s>", "<pad>", "</s>", "<unk>"]
SYMBOLS += [line.split()[0] for line in (CORPUS / "dict.ltr.txt").read_text().splitlines()]


def info(model):
    return json.loads(run("checkpoint", "info", model, "--json").out)


def average(*arguments, **options):
    return run("checkpoint", "average", *arguments, **options)


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """Saves and validates after each of six updates, at a rate that makes the loss go both ways."""
    result = Run(tmp_path_factory.mktemp("run"), "+checkpoint.save_interval_updates=1")
    result.train("checkpoint.best_checkpoint_metric=loss", "optimization.lr=0.01")
    return result


def at_update(training, update):
    return training.checkpoints / f"checkpoint_1_{update}.pt"


def assert_is_mean(file, sources):
    weights = [load_checkpoint(source)["model"] for source in sources]
    mean = {name: torch.stack([each[name] for each in weights]).mean(0) for name in weights[0]}
    torch.testing.assert_close(load_checkpoint(file)["model"], mean, rtol=1e-6, atol=1e-7)


def test_info_describes_our_checkpoint(training):
    file = training.checkpoints / "checkpoint_last.pt"
    facts = info(file)
    expected = {
        "format": "fairtrain",
        "format_version": 1,
        "model": "wav2vec_ctc",
        "supported": True,
        "problem": None,
        "bytes": file.stat().st_size,
        "parameters": sum(weight.numel() for weight in training.weights().values()),
        "updates": 6,
        "epoch": 1,
        "best_metric": "loss",
        "best_score": min(row["loss"] for row in training.metrics("valid")),
        "optimizer_state": True,
        "normalize": False,
        "symbols": SYMBOLS,
    }
    assert {key: facts[key] for key in expected} == expected
    lines = [line.split(maxsplit=1) for line in run("checkpoint", "info", file).out.splitlines()]
    assert ["updates", "6"] in lines
    assert ["encoder_layers", str(facts["architecture"]["encoder_layers"])] in lines


def test_info_reads_every_fairseq_layout():
    plain = info(MODELS / "wav2vec2_base.pt")
    assert (plain["format"], plain["model"], plain["supported"]) == ("fairseq", "wav2vec2", True)
    assert (plain["symbols"], plain["optimizer_state"]) == (None, False)
    for layout in ("legacy", "legacy_fp16", "omegaconf"):
        facts = info(MODELS / f"wav2vec2_base_{layout}.pt")
        for key in ("format", "model", "parameters", "architecture", "supported"):
            assert facts[key] == plain[key]
        assert facts["dtypes"] == ["float16" if "fp16" in layout else "float32"]
    tuned = info(MODELS / "hubert_ctc.pt")
    assert (tuned["model"], tuned["symbols"], tuned["optimizer_state"]) == (
        "hubert_ctc",
        SYMBOLS,
        True,
    )
    assert tuned["updates"] > 0


def test_info_describes_a_folder_also_of_a_model_that_we_cannot_run(tmp_path):
    source = MODELS / "wav2vec_ctc_large.pt"
    run("checkpoint", "export", source, "--format", "huggingface", "--out", tmp_path)
    facts, original = info(tmp_path), info(source)
    assert facts["format"] == "huggingface"
    assert list(facts) == list(original)
    for key in ("model", "parameters", "architecture", "symbols", "normalize"):
        assert facts[key] == original[key]
    (tmp_path / "config.json").write_text('{"model_type": "sew"}')
    foreign = info(tmp_path)
    assert (foreign["model"], foreign["supported"], foreign["parameters"]) == (
        "sew",
        False,
        facts["parameters"],
    )
    assert "'sew'" in foreign["problem"]


def test_info_describes_a_file_that_we_cannot_run(training, tmp_path):
    content = {"cfg": {"model": {"_name": "lstm"}}, "model": {"w": torch.ones(2, 3)}}
    torch.save(content | {"optimizer_history": [{"num_updates": 9}]}, tmp_path / "other.pt")
    facts = info(tmp_path / "other.pt")
    assert [facts[key] for key in ("model", "supported", "parameters", "updates")] == [
        "lstm",
        False,
        6,
        9,
    ]

    safetensors.torch.save_file(content["model"], tmp_path / "bare.safetensors")
    assert [info(tmp_path / "bare.safetensors")[key] for key in ("format", "parameters")] == [
        "tensors",
        6,
    ]

    content = training.checkpoint()
    del content["model"]["w2v_encoder.w2v_model.layer_norm.bias"]
    torch.save(content, tmp_path / "lacking.pt")
    assert "no tensor 'layer_norm.bias'" in info(tmp_path / "lacking.pt")["problem"]
    content["fairtrain"]["version"] = 2
    torch.save(content, tmp_path / "newer.pt")
    assert "format version 2" in info(tmp_path / "newer.pt")["problem"]


def test_info_refuses_what_it_cannot_read(training, tmp_path):
    (tmp_path / "cut.pt").write_bytes(at_update(training, 1).read_bytes()[:-100])
    for path, reason in [
        (tmp_path / "cut.pt", "damaged"),
        (tmp_path / "no.pt", "no.pt"),
        (tmp_path, "config.json"),
    ]:
        assert reason in run("checkpoint", "info", path, status=2).err


def test_the_average_is_the_mean_and_is_a_model_everywhere(training, new_run, tmp_path):
    sources, out = [at_update(training, update) for update in (1, 4, 5)], tmp_path / "average.pt"
    average(*sources, "--out", out)
    assert_is_mean(out, sources)
    assert info(out)["averaged"] == list(map(str, sources))
    run("transcribe", out, CORPUS / "audio" / (CORPUS / "valid.tsv").read_text().split()[1])
    run("checkpoint", "export", out, "--format", "fairseq", "--out", tmp_path / "exported.pt")
    again = new_run(f"model.w2v_path={out}", "optimization.max_update=1", "optimization.lr=0")
    again.train()
    assert_is_mean(again.checkpoints / "checkpoint_last.pt", sources)
    score = json.loads(run("eval", out, "--data", CORPUS, "--subset", "valid", "--json").out)
    assert score["wer"] == pytest.approx(again.metrics("valid")[-1]["wer"])

    assert "add --overwrite" in average(*sources[:2], "--out", out, status=2).err
    average(*sources[:2], "--out", out, "--overwrite")
    assert_is_mean(out, sources[:2])


def test_the_last_are_chosen_by_update_and_each_once(training, tmp_path):
    average(training.folder, "--last", 3, "--out", tmp_path / "last.pt")
    assert_is_mean(tmp_path / "last.pt", [at_update(training, update) for update in (4, 5, 6)])
    # A copy has no hard links.
    copy = shutil.copytree(training.checkpoints, tmp_path / "copy")
    assert (
        "has 6 different ones"
        in average(copy, "--last", 7, "--out", tmp_path / "x.pt", status=2).err
    )


def test_the_best_are_chosen_by_their_validation_scores(training, tmp_path):
    ranked = [
        row["num_updates"] for row in sorted(training.metrics("valid"), key=lambda row: row["loss"])
    ]
    assert sorted(ranked[:3]) != [4, 5, 6]
    average(training.checkpoints, "--best", 3, "--out", tmp_path / "best.pt")
    assert_is_mean(tmp_path / "best.pt", [at_update(training, update) for update in ranked[:3]])


@pytest.mark.parametrize(("maximize", "expected"), [(False, [3, 1]), (True, [2, 1])])
def test_fairseqs_checkpoints_are_ranked_by_the_score_in_them(maximize, expected, tmp_path):
    for update, score in [(1, 5.0), (2, 7.0), (3, 4.0), (4, None)]:
        content = torch.load(MODELS / "wav2vec2_base_legacy.pt", weights_only=False)
        content["args"].maximize_best_checkpoint_metric = maximize
        content |= {
            "optimizer_history": [{"num_updates": update}],
            "extra_state": {"val_loss": score},
        }
        torch.save(content, tmp_path / f"checkpoint{update}.pt")
    average(tmp_path, "--best", 2, "--out", tmp_path / "mean.pt")
    facts = info(tmp_path / "mean.pt")
    assert facts["averaged"] == [str(tmp_path / f"checkpoint{update}.pt") for update in expected]
    assert (facts["model"], facts["supported"]) == ("wav2vec2", True)


def test_two_names_for_one_file_count_once(training, tmp_path):
    sources = [at_update(training, 1), at_update(training, 6)]
    result = average(
        *sources, training.checkpoints / "checkpoint_last.pt", "--out", tmp_path / "mean.pt"
    )
    assert "counts once" in result.err
    assert_is_mean(tmp_path / "mean.pt", sources)


def test_models_that_differ_are_refused_by_name(training, tmp_path):
    def refusal(change):
        content = training.checkpoint()
        change(content["fairtrain"], content["model"])
        torch.save(content, tmp_path / "other.pt")
        error = average(
            at_update(training, 1), tmp_path / "other.pt", "--out", tmp_path / "x.pt", status=2
        ).err
        assert str(tmp_path / "other.pt") in error
        assert not (tmp_path / "x.pt").exists()
        return error

    assert "symbol 0 is '<s>' in the first" in refusal(
        lambda ours, _: ours["dictionaries"]["target"].reverse()
    )
    assert "encoder_attention_heads is" in refusal(
        lambda ours, _: ours["config"]["model"]["w2v_args"]["model"].update(
            encoder_attention_heads=1
        )
    )
    name = "w2v_encoder.w2v_model.layer_norm.bias"
    assert f"the shape of '{name}'" in refusal(
        lambda _, weights: weights.update({name: torch.ones(1)})
    )
    assert "absent in the second" in refusal(lambda _, weights: weights.pop(name))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "--last N"),
        (("--last", 0), "at least 1"),
        (("--last", 1, "--best", 1), "either --last or --best"),
    ],
)
def test_a_wrong_choice_is_explained(training, arguments, message, tmp_path):
    assert (
        message
        in average(training.checkpoints, *arguments, "--out", tmp_path / "x.pt", status=2).err
    )


def test_an_ancient_pickle_protocol_is_not_called_damage(tmp_path):
    torch.save({"model": {"weight": torch.ones(2)}}, tmp_path / "old.pt", pickle_protocol=1)
    error = run("checkpoint", "info", tmp_path / "old.pt", status=2).err
    assert "a pickle protocol below 2" in error and "damaged" not in error
