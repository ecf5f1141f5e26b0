"""The real programs repeat what AV-HuBERT recorded. That folder's README has the tolerances."""

import json
import math
import re
import shutil

import pytest
import torch
from clip_corpus import RECORDED
from comparing import NOISE
from running import load_checkpoint, read_metrics, run
from safetensors.torch import load_file
from trajectories import load_fairseq, logged

pytestmark = pytest.mark.skipif(not RECORDED.is_dir(), reason=f"no recordings in {RECORDED}")


def recordings(folder):
    return sorted(file.stem for file in (RECORDED / folder).glob("*.json")) or ["absent"]


def facts(folder, name):
    return json.loads((RECORDED / folder / f"{name}.json").read_text())


@pytest.fixture
def corpus(tmp_path):
    """Where the recorded commands ran, in a copy."""
    return shutil.copytree(RECORDED, tmp_path / "recorded") / "corpus"


@pytest.mark.parametrize("name", recordings("trajectories"))
def test_a_run_follows_the_original(name, corpus):
    recorded = facts("trajectories", name)
    output = run(
        "train", *recorded["arguments"], "checkpoint.no_save_optimizer_state=false", cwd=corpus
    ).out
    updates = read_metrics(corpus / "checkpoints", "train_inner")
    validations = read_metrics(corpus / "checkpoints", "few")
    both = zip(updates + validations, recorded["updates"] + recorded["validations"], strict=True)
    for ours, theirs in both:
        assert ours["num_updates"] == theirs["update"]
        for key, count in [("loss", "sample_size"), ("nll_loss", "ntokens")]:
            assert ours[key] * theirs[count] * math.log(2) == pytest.approx(theirs[key], rel=1e-5)
        assert (ours["n_correct"], ours["total"]) == (theirs["n_correct"], theirs["total"])
        assert ours.get("gnorm", 0) == pytest.approx(theirs.get("gnorm", 0), rel=2e-4)

    lines = [json.loads(line.removeprefix("train_inner")) for line in recorded["logged"]]
    for ours, theirs in zip(logged(output, "train_inner"), lines, strict=True):
        assert list(ours) == list(theirs)
        for key, value in theirs.items():
            assert float(ours[key]) == pytest.approx(float(value), rel=1e-3, abs=1.1e-3), key

    saved = load_checkpoint(corpus / "checkpoints/checkpoint_last.pt")
    start = load_fairseq(RECORDED / "checkpoints/seq2seq.pt")["model"]
    assert list(saved["model"]) == list(start)
    for key, final in load_file(RECORDED / f"trajectories/{name}.final.safetensors").items():
        if not key.endswith(NOISE):
            error = (saved["model"][key] - final).double()
            assert error.abs().max() <= 2e-3, key
            assert error.norm() <= 3e-2 * (final - start[key]).double().norm(), key
    state = saved["fairtrain"]["optimizer"]["state"]
    steps = {str(entry["step"]) for entry in state.values()}
    assert steps == recorded["adam_steps"].keys() - {"never"}
    assert not [
        key for key in state for never in recorded["adam_steps"]["never"] if re.match(never, key)
    ]


def decode(corpus, name, *overrides):
    arguments = [
        *facts("decode", name)["arguments"],
        "common_eval.results_path=results",
        *overrides,
    ]
    shutil.rmtree(corpus / "results", ignore_errors=True)
    run("generate", *arguments, cwd=corpus)
    (hypotheses,), (score,) = (list(corpus.glob(f"results/{kind}*")) for kind in ("hypo-", "wer."))
    assert hypotheses.stem[5:] == score.suffix[1:]
    assert (corpus / "results/decode.log").read_text() == ""
    return json.loads(hypotheses.read_text()), score.read_text().splitlines()[:2]


@pytest.mark.parametrize("name", recordings("decode"))
def test_decoding_writes_the_originals_files(name, corpus):
    recorded = facts("decode", name)
    assert decode(corpus, name) == (recorded["hypo_file"], recorded["wer_file"])


def test_an_export_and_an_average_need_no_other_file(corpus):
    checkpoints = corpus.parent / "checkpoints"
    source = checkpoints / "seq2seq.pt"
    run("checkpoint", "export", source, "--format=fairseq", "--out", corpus / "export.pt")
    run("checkpoint", "average", source, corpus / "export.pt", "--out", corpus / "mean.pt")
    (checkpoints / "pretrained.pt").unlink()
    (corpus / "pieces.model").unlink()
    assert "put the pre-trained checkpoint at" in run("transcribe", source, "a.mp4", status=2).err
    for file in ("export.pt", "mean.pt"):
        assert (
            decode(corpus, "video", f"common_eval.path={file}")[0]
            == facts("decode", "video")["hypo_file"]
        )


@pytest.mark.parametrize("name", ["pretrained", "seq2seq", "ctc"])
def test_an_export_has_the_originals_layout(name, tmp_path):
    source = RECORDED / f"checkpoints/{name}.pt"
    run("checkpoint", "export", source, "--format=fairseq", "--out", tmp_path / "out.pt")
    ours, theirs = load_fairseq(tmp_path / "out.pt"), load_fairseq(source)
    assert list(ours["model"]) == list(theirs["model"])
    torch.testing.assert_close(ours["model"], dict(theirs["model"]), rtol=0, atol=0)
    assert ours["task_state"].keys() == theirs["task_state"].keys()
    assert (
        ours["task_state"]["dictionaries"][0].symbols
        == theirs["task_state"]["dictionaries"][0].symbols
    )
    known = json.loads((RECORDED / "defaults.json").read_text())
    for group in ("task", "model"):
        stored = ours["cfg"][group]
        assert stored.keys() - {"_name"} <= known[f"{group}.{stored['_name']}"].keys()


def test_eval_and_transcribe_agree_with_the_originals_search(corpus):
    recorded = facts("decode", "video")
    beam = [word.split("=")[1] for word in recorded["arguments"] if "beam=" in word] or [5]
    flags = ["../checkpoints/seq2seq.pt", "--modalities=video", f"--beam={beam[0]}"]
    scores = json.loads(run("eval", *flags, "--data=.", "--subset=valid", "--json", cwd=corpus).out)
    assert scores["wer"] == pytest.approx(float(recorded["wer_file"][0].split()[1]))
    files = [f"video/{name.replace('/', '_')}.mp4" for name in recorded["hypo_file"]["utt_id"]]
    lines = run("transcribe", *flags, *files, cwd=corpus).out.splitlines()
    assert [line.split("\t")[1] for line in lines] == recorded["hypo_file"]["hypo"]


def test_a_ctc_model_makes_the_originals_errors(corpus):
    recorded = facts("finetune", "ctc_video_eval")
    for ending, skipped in [("tsv", 1), ("wrd", 0)]:
        lines = (corpus / f"valid.{ending}").read_text().splitlines(keepends=True)
        chosen = lines[:skipped] + [lines[skipped + row] for row in recorded["ids"]]
        (corpus / f"some.{ending}").write_text("".join(chosen))
    scores = json.loads(
        run("eval", "../checkpoints/ctc.pt", "--data=.", "--subset=some", "--json", cwd=corpus).out
    )
    sums = recorded["criterion"]
    assert scores["wer"] == pytest.approx(100 * sums["w_errors"] / sums["w_total"])


@pytest.mark.parametrize("name", ["pretrained", "seq2seq", "ctc"])
def test_the_originals_configs_train(name, corpus):
    config = ("--config-dir", "../checkpoints", "--config-name", name)
    run("train", *config, "optimization.max_update=3", "hydra.run.dir=.", cwd=corpus)
    ours = load_checkpoint(corpus / "checkpoints/checkpoint_last.pt")["model"]
    theirs = load_fairseq(RECORDED / f"checkpoints/{name}.pt")["model"]
    assert list(ours) == list(theirs)
