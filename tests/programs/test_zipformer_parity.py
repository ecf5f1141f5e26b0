"""The real programs repeat icefall's recorded runs, averages and searches."""

import gzip
import json
import math
import shutil

import pytest
import safetensors.torch
import torch
import torchaudio
from comparing import NOISE
from running import load_checkpoint, read_metrics, run
from zipformer_runs import ICEFALL, NONCAUSAL, PIECES, IcefallRun, load_icefall, recorded

AS_RECORDED = ["--fairseq-padding", "--log-interval", 1]
LOSSES = ["loss", "simple_loss", "pruned_loss", "ctc_loss"]


def assert_losses(row, expected):
    assert row["frames"] == expected["frames"]
    for key in set(LOSSES) & set(expected):
        # The parts have a single batch's tolerance. A small CTC loss is not exact to more in fp32.
        tolerance = 3e-6 if key == "loss" else 2e-4
        assert row[key] * row["frames"] == pytest.approx(expected[key], rel=tolerance), key


def assert_updates(ours, expected, first_step):
    for row, theirs in zip(ours.updates(), expected, strict=True):
        assert_losses(row, theirs)
    norms = ours.checkpoint()["fairtrain"]["optimizer"]["global_state"]["model_norms"]
    for step, theirs in enumerate(expected, first_step):
        assert float(norms[step]) == pytest.approx(theirs.get("scaled_grad_norm", 0), rel=4e-5)


def assert_weights(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in ours:
        if not name.endswith(NOISE):
            torch.testing.assert_close(ours[name], theirs[name].float(), atol=3e-5, rtol=0)


def sampled(tensor):
    step = math.ceil(tensor.numel() / 16)
    return tensor.flatten()[:: step + (step % 2 == 0)]


@pytest.mark.parametrize("name", ["plain", "gated"])
def test_a_trajectory_is_icefalls(name, tmp_path):
    expected = recorded(f"trajectories/{name}")
    ours = IcefallRun(tmp_path, expected["flags"])
    ours.train(
        *("--finetune-from-model", expected["start"], *AS_RECORDED),
        *("--regularisers", "editors" if expected["gates"] else "none"),
        *("--validate-interval-updates", 1, "--max-tokens-valid", 100000),
    )
    assert_updates(ours, expected["updates"], 0)
    validations = {row["num_updates"]: row for row in read_metrics(tmp_path, "valid")}
    for theirs in expected["validations"]:
        assert_losses(validations[theirs["after_update"]], theirs)

    final = safetensors.torch.load_file(ICEFALL / f"trajectories/{name}.final.safetensors")
    start, weights = load_icefall(ICEFALL / expected["start"])["model"], ours.weights()
    for key, distance in zip(start, final.pop("distances").tolist(), strict=True):
        if not key.endswith(NOISE):
            assert float((weights[key] - start[key]).norm()) == pytest.approx(distance, abs=3e-5)
    assert_weights({key: sampled(weight) for key, weight in weights.items()}, final)


@pytest.mark.parametrize("kernels", ["reference", "fused"])
def test_the_lattice_is_torchaudios(kernels, tmp_path):
    """With no smoothing, and bands that hold every node, both losses are the plain transducer's."""
    manifests = [
        ICEFALL / f"fbank/librispeech_cuts_{name}.jsonl.gz"
        for name in ("train-all-shuf", "dev-clean")
    ]
    lines = [line for file in manifests for line in gzip.decompress(file.read_bytes()).splitlines()]
    wanted = [
        line for line in lines if json.loads(line)["id"] in recorded("batches/noncausal")["cuts"]
    ]
    (tmp_path / "train.jsonl").write_bytes(b"\n".join(wanted))
    flags = {
        "manifest-dir": tmp_path,
        "bpe-model": PIECES,
        "finetune-from-model": NONCAUSAL,
        "prune-range": 100,
        "lm-scale": 0,
        "warm-step": 1,
    }
    flags |= {
        "enable-musan": 0,
        "enable-spec-aug": 0,
        "shortest-cut": 0,
        "disable-validation": 1,
        "regularisers": "none",
        "kernels": kernels,
    }
    ours = IcefallRun(tmp_path / "exp", {**flags, "optimizer": "adam", "max-update": 1})
    ours.train(*AS_RECORDED)

    batch = safetensors.torch.load_file(ICEFALL / "batches/noncausal.safetensors")
    batch |= safetensors.torch.load_file(ICEFALL / "batches/input.safetensors")
    weights = {
        name: weight.float().requires_grad_()
        for name, weight in load_icefall(NONCAUSAL)["model"].items()
    }

    def linear(name, x):
        return torch.nn.functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def loss(logits):
        sizes = (batch[name].int() for name in ("targets", "encoder_out_lens", "target_lens"))
        return torchaudio.functional.rnnt_loss(logits, *sizes, blank=0, reduction="sum")

    encoded, decoded = batch["encoder_out"][:, :, None], batch["decoder_out"][:, None]
    joined = (
        linear("joiner.encoder_proj", encoded) + linear("joiner.decoder_proj", decoded)
    ).tanh()
    simple = loss(linear("simple_am_proj", encoded) + linear("simple_lm_proj", decoded))
    pruned = loss(linear("joiner.output_linear", joined))
    (0.5 * simple + pruned).backward()
    (row,) = ours.updates()
    assert row["simple_loss"] * row["frames"] == pytest.approx(simple.item(), rel=2e-4)
    assert row["pruned_loss"] * row["frames"] == pytest.approx(pruned.item(), rel=2e-4)
    state = ours.checkpoint()["fairtrain"]["optimizer"]["state"]
    for name in (
        "simple_am_proj.weight",
        "simple_lm_proj.weight",
        "joiner.encoder_proj.weight",
        "joiner.decoder_proj.weight",
    ):
        # After one step Adam holds a tenth of the gradient.
        assert (10 * state[name]["exp_avg"] - weights[name].grad).norm() < 8e-4 * weights[
            name
        ].grad.norm()


@pytest.fixture(scope="module")
def carried_on(tmp_path_factory):
    """icefall's run, from its third epoch to its sixth."""
    ours = IcefallRun(tmp_path_factory.mktemp("exp"), recorded("exp/resume")["flags"])
    shutil.copy(ICEFALL / "exp/epoch-3.pt", ours.folder)
    flags = ["--start-epoch", 4, "--regularisers", "none", *AS_RECORDED]
    ours.train(*flags, "--num-epochs", 4)
    ours.train(*flags)
    return ours


def test_a_run_of_icefalls_goes_on_as_it_did_there(carried_on):
    assert_updates(carried_on, recorded("exp/resume")["updates"], 9)
    theirs = load_icefall(ICEFALL / "exp/epoch-6.pt")
    assert_weights(carried_on.weights(), theirs["model"])
    state = carried_on.checkpoint()["fairtrain"]["optimizer"]["state"]
    assert_weights({name: slots["model_avg"] for name, slots in state.items()}, theirs["model_avg"])


def averaged(folder, out, *flags):
    run("checkpoint", "average", folder, *flags, "--out", out, "--overwrite")
    return load_checkpoint(out)["model"]


def test_the_running_average_is_icefalls_from_either_programs_files(carried_on, tmp_path):
    expected = safetensors.torch.load_file(ICEFALL / "exp/epoch-6-avg-3.safetensors")
    for folder in (ICEFALL / "exp", carried_on.folder):
        flags = ("--epoch", 6, "--avg", 3, "--use-averaged-model", 1)
        assert_weights(averaged(folder, tmp_path / "mean.pt", *flags), expected)


def test_without_the_running_average_the_epochs_count_alike(carried_on, tmp_path):
    last = [carried_on.weights(f"checkpoint{epoch}.pt") for epoch in (5, 6)]
    mean = averaged(carried_on.folder, tmp_path / "mean.pt", "--avg", 2, "--use-averaged-model", 0)
    assert_weights(mean, {name: (last[0][name] + last[1][name]) / 2 for name in mean})


@pytest.mark.parametrize("name", ["noncausal", "causal"])
@pytest.mark.parametrize(("method", "flags"), [("greedy", []), ("beam4", ["--beam", 4])])
def test_eval_on_cuts_has_icefalls_words(name, method, flags, tmp_path):
    expected = recorded(f"search/{name}")
    errors, texts = 0, []
    for subset in ("dev-clean", "dev-other"):
        data = ("--data", "fbank", "--subset", subset, "--tokens", "lang/tokens.txt")
        out = run(
            "eval", expected["checkpoint"], *data, *flags, "--json", "--out", tmp_path, cwd=ICEFALL
        ).out
        errors += sum(json.loads(out)[key] for key in ("substitutions", "insertions", "deletions"))
        texts += [
            line.split()[:-1] for line in (tmp_path / f"{subset}.hyp.trn").read_text().splitlines()
        ]
    dev = [one for one in expected["utterances"] if one["cut"].startswith("valid")]
    assert sorted(texts) == sorted(one[method]["text"].split() for one in dev)
    assert errors == expected["totals"]["dev"][f"{method}_errors"]
