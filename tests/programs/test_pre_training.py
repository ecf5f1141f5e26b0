"""Pre-training, through the real program. tests/models has the comparison with recorded numbers."""

import math
import re

import numpy as np
import pytest
import soundfile
import torch
from running import CORPUS, MODELS, ROOT, WORLD, PreTraining, Run, load_checkpoint, run

METHODS = ["wav2vec2_base", "hubert"]
SMALL = [
    "model.conv_feature_layers='[(16,10,5)] + [(16,3,2)] * 4 + [(16,2,2)] * 2'",
    *("model.encoder_layers=2", "model.encoder_embed_dim=32", "model.encoder_ffn_embed_dim=32"),
    *("task.min_sample_size=0", "dataset.max_tokens=100000", "dataset.valid_subset=valid"),
]


@pytest.fixture
def pre(tmp_path):
    return lambda name, recipe, *overrides: PreTraining(tmp_path / name, recipe, *overrides)


@pytest.mark.parametrize("recipe", [*METHODS, "wav2vec2_large"])
def test_the_reference_recipes_run_as_they_are_and_the_result_fine_tunes(recipe, pre, new_run):
    ours = pre("run", recipe)
    arguments = ("--config-dir", MODELS, "--config-name", recipe, f"task.data={CORPUS}")
    run("train", *arguments, f"hydra.run.dir={ours.folder}")
    theirs = torch.load(MODELS / f"{recipe}.pt", weights_only=False, pickle_module=Lenient)["model"]
    assert [(name, tensor.shape) for name, tensor in ours.weights().items()] == [
        (name, tensor.shape) for name, tensor in theirs.items()
    ]
    keys = {
        "wav2vec2_base": "prob_perplexity code_perplexity temp loss_0 loss_1 loss_2 accuracy",
        "wav2vec2_large": "prob_perplexity code_perplexity temp loss_0 loss_1 accuracy",
        "hubert": "ppl count_m_0 count_u_0 loss_m_0 loss_u_0 loss_features_pen correct_m_0",
    }
    for split in ("train_inner", "valid"):
        assert set(keys[recipe].split()) <= ours.metrics(split)[-1].keys()
    assert np.mean(ours.losses()[-5:]) < np.mean(ours.losses()[:5])

    tuned = new_run(f"model.w2v_path={ours.checkpoints / 'checkpoint_last.pt'}")
    tuned.train("optimization.max_update=1")
    name = "encoder.layers.1.fc1.weight"
    assert torch.equal(tuned.weights()[f"w2v_encoder.w2v_model.{name}"], ours.weights()[name])


class Lenient:
    """Unpickles a fairseq checkpoint without fairseq."""

    import pickle

    __name__ = "pickle"

    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("fairseq"):
                return type(name, (), {})
            return super().find_class(module, name)


@pytest.mark.parametrize("recipe", METHODS)
def test_a_fairseq_model_goes_on_pre_training(recipe, pre):
    model = MODELS / f"{recipe}.pt"
    ours = pre("run", recipe, f"checkpoint.finetune_from_model={model}")
    # The first update's rate is 0.
    assert "at random" not in ours.train("optimization.max_update=1").text
    theirs = torch.load(model, weights_only=False, pickle_module=Lenient)["model"]
    assert all(torch.equal(tensor, theirs[name]) for name, tensor in ours.weights().items())


def test_a_hugging_face_model_goes_on_pre_training(tmp_path):
    from transformers import Wav2Vec2Config, Wav2Vec2ForPreTraining

    config = Wav2Vec2Config(
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=24,
        conv_dim=[16] * 7,
        num_conv_pos_embeddings=8,
    )
    model = Wav2Vec2ForPreTraining(config)
    model.save_pretrained(tmp_path / "model")
    arguments = [
        *("--config-dir", ROOT / "configs/pretrain", "--config-name", "wav2vec2_base"),
        *(f"task.data={CORPUS}", f"model.w2v_path={tmp_path / 'model'}", f"{WORLD}=1"),
        *("task.min_sample_size=0", "optimization.max_update=1", f"hydra.run.dir={tmp_path}"),
    ]
    text = run("train", *arguments, "model.final_dim=64").text
    assert "using model.final_dim=256" in text and "at random" not in text
    ours = load_checkpoint(tmp_path / "checkpoints/checkpoint_last.pt")["model"]
    assert torch.equal(ours["quantizer.vars"], model.quantizer.codevectors)
    assert torch.equal(ours["final_proj.weight"], model.project_hid.weight)


@pytest.mark.parametrize("recipe", sorted(p.stem for p in ROOT.glob("configs/pretrain/*.yaml")))
def test_our_recipes_run_with_a_small_model(recipe, tmp_path):
    extra = {
        "further_pretrain": [f"checkpoint.finetune_from_model={MODELS / 'wav2vec_ctc_base.pt'}"]
    }
    small = SMALL[4:] if recipe in extra else SMALL
    run(
        "train",
        *("--config-dir", ROOT / "configs/pretrain", "--config-name", recipe),
        *(*small, *extra.get(recipe, []), *["model.encoder_attention_heads=2"] * (small is SMALL)),
        *["model.label_rate=50"] * recipe.startswith("hubert"),
        *(f"task.data={CORPUS}", f"hydra.run.dir={tmp_path}", f"{WORLD}=1"),
        "optimization.max_update=2",
    )
    assert math.isfinite(Run(tmp_path).metrics("valid")[-1]["loss"])


@pytest.mark.parametrize(
    "recipe",
    [
        "wav2vec/config/pretraining/wav2vec2_base_librispeech",
        "wav2vec/config/pretraining/wav2vec2_large_librivox",
        "hubert/config/pretrain/hubert_base_librispeech",
        "hubert/config/pretrain/hubert_large_librivox",
    ],
)
def test_fairseqs_recipes_run_with_a_small_model(recipe, fairseq_examples, tmp_path):
    file = fairseq_examples / recipe
    labels = [f"task.label_dir={CORPUS}", 'task.labels=["km"]', "model.label_rate=50"]
    run(
        "train",
        *("--config-dir", file.parent, "--config-name", file.name),
        *(*SMALL, "model.encoder_attention_heads=2", *labels * recipe.startswith("hubert")),
        *(f"task.data={CORPUS}", f"hydra.run.dir={tmp_path}", f"{WORLD}=1"),
        "optimization.max_update=2",
    )
    assert math.isfinite(Run(tmp_path).metrics("valid")[-1]["loss"])


@pytest.mark.parametrize(
    "overrides",
    [
        "model.quantize_targets=false criterion.loss_weights=[10]",
        "model.negatives_from_everywhere=true model.target_glu=true",
        "model.cross_sample_negatives=4 model.quantizer_depth=2 model.latent_dim=8",
        "task.enable_padding=true model.require_same_masks=false",
        "task.enable_padding=true common.fairseq_padding=true task.del_silence=true",
    ],
)
def test_every_parameter_of_each_variant_learns(overrides, pre):
    ours = pre("run", "wav2vec2_base", *overrides.split(), "optimizer.weight_decay=0")
    ours.train("optimization.max_update=1")
    before = ours.weights()
    ours.train()
    assert [name for name, now in ours.weights().items() if torch.equal(now, before[name])] == []
    assert all(0 < loss < 10 for loss in ours.losses())


def relabel(corpus, name, change):
    for subset in ("train", "valid"):
        lines = (corpus / f"{subset}.km").read_text().splitlines()
        changed = [" ".join(change(line.split())) for line in lines]
        (corpus / f"{subset}.{name}").write_text("".join(f"{line}\n" for line in changed))
    (corpus / f"dict.{name}.txt").write_text((corpus / "dict.km.txt").read_text())


def test_a_label_rate_only_says_where_a_frames_label_is(corpus, pre):
    relabel(corpus, "twice", lambda units: [one for unit in units for one in (unit, "0")])
    usual, fast = (
        pre(name, "hubert", f"task.data={corpus}", "task.random_crop=false") for name in "ab"
    )
    usual.train()
    fast.train("task.labels=[twice]", "model.label_rate=100")
    assert fast.losses() == usual.losses()


def test_crops_keep_their_labels(tmp_path, pre):
    """A tone names the unit, so unmasked frames are learnt only if labels follow the crop."""
    random = np.random.default_rng(0)
    rows, lines = ["."], []
    for number in range(16):
        units = random.integers(0, 4, 20 + number).repeat(5)
        tone = np.sin(np.cumsum((0.3 + 0.6 * units).repeat(320)))
        soundfile.write(tmp_path / f"{number}.wav", tone / 2, 16000)
        rows.append(f"{number}.wav\t{len(tone)}")
        lines.append(" ".join(map(str, units)))
    files = {"train.tsv": rows, "train.km": lines, "dict.km.txt": [f"{n} 1" for n in range(4)]}
    for name, content in files.items():
        (tmp_path / name).write_text("\n".join(content))
    ours = pre("run", "hubert", f"task.data={tmp_path}", "task.max_sample_size=8000")
    ours.train(
        *("dataset.valid_subset=train", "optimization.max_update=150", "optimization.lr=3e-3"),
        *("criterion.pred_nomask_weight=1", "model.mask_prob=0.1", "model.mask_length=2"),
    )
    assert ours.metrics()[-1]["correct_u_0"] > 0.7


def test_several_sets_of_labels_and_a_next_round(corpus, pre):
    relabel(corpus, "odd", lambda units: [str(int(unit) % 2) for unit in units])
    (corpus / "dict.odd.txt").write_text("0 1\n1 1\n")
    ours = pre("run", "hubert", f"task.data={corpus}", "task.labels=[km,odd]")
    text = ours.train(f"model.w2v_path={MODELS / 'hubert.pt'}").text
    assert "start at random: label_embs_concat, final_proj.weight, final_proj.bias" in text
    row = ours.metrics("valid")[-1]
    assert row["loss"] == pytest.approx(
        row["loss_m_0"] + row["loss_m_1"] + row["loss_features_pen"]
    )
    assert ours.weights()["final_proj.bias"].shape == (48,)

    (corpus / "dict.odd.txt").write_text("1 1\n0 1\n")
    assert "symbol 4 was '0' and is '1'" in ours.train(status=2).err


def test_a_wrong_label_rate_is_measured_and_reported_once(pre):
    errors = pre("run", "hubert", "model.label_rate=100").train(status=2).err
    assert errors.count("error:") == 1
    assert "has 50 labels per second" in errors and "model.label_rate=50" in errors


def test_labels_of_other_audio_are_refused(corpus, pre):
    lines = (corpus / "train.km").read_text().splitlines()
    (corpus / "train.km").write_text("\n".join(reversed(lines)))
    errors = pre("run", "hubert", f"task.data={corpus}").train(status=2).err
    assert re.search(r"no other rate fits.*\n  at: .*train.km:\d", errors)


@pytest.mark.parametrize(
    ("recipe", "override", "message"),
    [
        ("wav2vec2_base", "criterion.infonce=false", "set criterion.infonce=true"),
        ("wav2vec2_base", "criterion.loss_weights=[1,2,3]", "there are 3 weights"),
        ("wav2vec2_base", "criterion.log_keys=[perplexity]", "no 'perplexity' to log"),
        ("wav2vec2_base", "model.mask_prob=0", "nothing to predict"),
        ("wav2vec2_base", "model.latent_groups=5", "does not divide"),
        ("wav2vec2_base", "model.codebook_negatives=3", "lacks fairseq's model.codebook_neg"),
        ("wav2vec2_base", "task.max_sample_size=15", "counts samples, not seconds"),
        ("wav2vec2_base", "common.memory_limit_gb=0.003", "cannot be split"),
        ("hubert", "task.label_rate=100", "model.label_rate is 50, but task.label_rate is 100"),
        ("hubert", "model.label_rate=-1", "task.label_rate is not set"),
        ("hubert", "model.skip_masked=true", "pred_masked_weight is 1"),
    ],
)
def test_what_is_refused(recipe, override, message, pre):
    assert message in pre("run", recipe, override).train(status=2).err


def test_a_collapsed_codebook_is_named_and_never_best(pre, tmp_path):
    healthy = pre("healthy", "wav2vec2_base")
    assert "have collapsed" not in healthy.train().text
    assert "checkpoint_best.pt" in healthy.files()

    content = healthy.checkpoint()
    content["model"]["quantizer.weight_proj.bias"][[0, 10]] = 1000
    torch.save(content, tmp_path / "collapsed.pt")
    ours = pre("run", "wav2vec2_base", f"model.w2v_path={tmp_path / 'collapsed.pt'}")
    text = ours.train().text
    assert text.count("the targets have collapsed: 100% of the negatives") == 2
    assert "is not ranked" in text and "criterion.loss_weights" in text
    assert ours.metrics("valid")[-1]["loss"] < healthy.metrics("valid")[-1]["loss"]
    assert ours.files() == ["checkpoint_last.pt"]


@pytest.mark.parametrize("recipe", METHODS)
def test_a_run_that_stays_at_chance_is_named_and_never_best(recipe, pre):
    ours = pre("run", recipe, "optimization.lr=0", "dataset.disable_validation=true")
    assert "at chance" not in ours.train().text
    content = ours.checkpoint()
    content["fairtrain"]["progress"]["updates"] = 2000
    torch.save(content, ours.checkpoints / "checkpoint_last.pt")
    text = ours.train("optimization.max_update=2002", "dataset.disable_validation=false").text
    assert "at update 2001, the model is at chance" in text and "is not ranked" in text
    assert ours.files() == ["checkpoint_last.pt"]
