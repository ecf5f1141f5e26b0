"""A class for each utterance."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from preparing import record, write
from running import CORPUS, MODELS, NO_DROPOUT, ClassifierRun, run
from tiny_transformers import LARGE_STYLE, SIZES, VALID, VARIANTS, inputs_for, read_audio

PITCHES = {"low voice": 200, "h\u00e9ros": 900, "=high": 3000}


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tones")
    random = np.random.default_rng(0)
    for subset, count in (("train", 24), ("valid", 9)):
        rows, names = [], list(PITCHES) * (count // 3)
        for row, name in enumerate(names):
            times = np.arange(random.integers(4000, 8000)) / 16000
            tone = np.sin(2 * np.pi * PITCHES[name] * random.uniform(0.9, 1.1) * times)
            record(
                folder / f"{subset}{row}.wav", 0.3 * tone + 0.02 * random.normal(size=len(times))
            )
            rows.append(f"{subset}{row}.wav\t{len(times)}\n")
        write(folder / f"{subset}.tsv", ".\n" + "".join(rows))
        write(folder / f"{subset}.label", "".join(f"{name}\n" for name in names))
    return folder


def on(data, folder, *more):
    return ClassifierRun(folder, f"task.data={data}", "task.labels=label", *more)


def their_choice(folder, file, model=None):
    model = model or transformers.AutoModelForAudioClassification.from_pretrained(folder).eval()
    with torch.no_grad():
        chance, row = model(**inputs_for(folder, file)).logits[0].softmax(0).max(0)
    return model.config.id2label[row.item()], pytest.approx(chance.item(), abs=1e-3)


def our_choice(model, file):
    (word,) = json.loads(run("transcribe", model, file, "--format", "json").out)["words"]
    return word["word"], word["confidence"]


def test_it_learns_scores_and_exports(tones, tmp_path):
    training = on(tones, tmp_path / "run", "optimization.max_update=160", "optimization.lr=0.01")
    training.train("model.apply_mask=false", "model.layerdrop=0", "dataset.validate_interval=20")
    assert training.metrics("valid")[-1]["accuracy"] == 100
    scored = ("--data", tones, "--subset", "valid", "--labels", "label")
    assert json.loads(run("eval", training.folder, *scored, "--json").out)["accuracy"] == 100
    assert "accuracy 100.00%, 9 utterances" in run("eval", training.folder, *scored).out
    exported = tmp_path / "exported"
    run("checkpoint", "export", training.folder, "--format", "huggingface", "--out", exported)
    for file in (tones / "valid1.wav", VALID[0]):
        assert our_choice(training.folder, file) == their_choice(exported, file)


def save_classifier(folder, classes, kind="Wav2Vec2", **options):
    config = getattr(transformers, f"{kind}Config")(
        **(SIZES | options), classifier_proj_size=5, id2label=dict(enumerate(classes))
    )
    torch.manual_seed(0)
    model = getattr(transformers, f"{kind}ForSequenceClassification")(config)
    # At their first values the layers would hardly differ, and all classes be as likely.
    for name, weight in model.named_parameters():
        if weight.dim() == 2 or name == "layer_weights":
            torch.nn.init.normal_(weight, std=0.5)
    model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(folder)
    return model.eval()


@pytest.mark.parametrize("kind", ["Wav2Vec2", "Hubert", "WavLM"])
def test_transformers_classifiers_load_and_keep_their_head(kind, tones, tmp_path):
    model = save_classifier(tmp_path / "model", [*PITCHES, "unused"], kind)
    assert our_choice(tmp_path / "model", VALID[0]) == their_choice(tmp_path / "model", VALID[0])

    training = on(tones, tmp_path / "run", f"model.w2v_path={tmp_path / 'model'}")
    training.train("optimization.max_update=1", "optimization.lr=0", "model.keep_layers=1")
    assert {name.split(".")[4] for name in training.weights() if "encoder.layers" in name} == {"0"}
    rows = [list(PITCHES).index(name) for name in sorted(PITCHES)]
    assert training.weights()["classifier.weight"].equal(model.classifier.weight[rows])


def save_mix(folder, classes, version=None, **options):
    """A classifier of all layers, as transformers `version` saved it and computed it."""
    if version:
        options["tie_last_hidden_states"] = True
    model = save_classifier(folder, classes, use_weighted_layer_sum=True, **options)
    model.classifier.weight.data.mul_(0.1)  # So that no class is certain.
    model.save_pretrained(folder)
    if version:
        config = json.loads((folder / "config.json").read_text())
        del config["tie_last_hidden_states"]
        write(folder / "config.json", json.dumps(config | {"transformers_version": version}))
    return model


@pytest.mark.parametrize("version", [None, "4.10.0.dev0", "5.9.0"])
@pytest.mark.parametrize("options", [{}, LARGE_STYLE, VARIANTS["conformer_relative"]])
def test_a_mix_of_all_layers_is_transformers(options, version, tones, tmp_path):
    folder, exported, mean = tmp_path / "model", tmp_path / "exported", tmp_path / "mean.pt"
    model = save_mix(folder, sorted(PITCHES), version, **options)
    assert our_choice(folder, VALID[0]) == their_choice(folder, VALID[0], model)
    assert our_choice(folder, VALID[0])[1] < 0.99
    training = on(tones, tmp_path / "run", f"model.w2v_path={folder}")
    for updates in (1, 2):
        training.train("optimization.lr=0", f"optimization.max_update={updates}")
    last = training.checkpoints / "checkpoint_last.pt"
    run("checkpoint", "average", last, training.checkpoints / "checkpoint_best.pt", "--out", mean)
    run("checkpoint", "export", mean, "--format", "huggingface", "--out", exported)
    assert our_choice(mean, VALID[0]) == their_choice(exported, VALID[0])
    # Training moves a Conformer's batch norms even without a learning rate.
    if "kind" not in options:
        assert our_choice(mean, VALID[0]) == our_choice(folder, VALID[0])


def test_other_classes_get_a_new_mix(tones, tmp_path):
    save_mix(tmp_path / "model", ["a", "b"])
    training = on(tones, tmp_path / "run", f"model.w2v_path={tmp_path / 'model'}")
    training.train("optimization.lr=0", "optimization.max_update=1")
    assert training.weights()["layer_weights"].tolist() == [0, 0, 0]


def test_mixes_from_either_side_of_the_norm_are_not_averaged(tmp_path):
    save_mix(tmp_path / "new", ["a", "b"], **LARGE_STYLE)
    save_mix(tmp_path / "old", ["a", "b"], "4.46.3", **LARGE_STYLE)
    average = ("average", tmp_path / "new", tmp_path / "old", "--out", tmp_path / "mean.pt")
    assert "mixes_before_norm" in run("checkpoint", *average, status=2).err


def test_a_cut_model_keeps_the_shares_of_its_layers(tones, tmp_path):
    model = save_mix(tmp_path / "model", sorted(PITCHES))
    training = on(tones, tmp_path / "run", f"model.w2v_path={tmp_path / 'model'}")
    training.train("model.keep_layers=1", "optimization.lr=0", "optimization.max_update=1")
    assert training.weights()["layer_weights"].equal(model.layer_weights[:2])


@pytest.mark.parametrize("kernels", ["reference", "fused"])
@pytest.mark.parametrize("style", [{}, LARGE_STYLE, LARGE_STYLE | {"version": "4.46.3"}])
def test_the_mixs_gradient_is_transformers(style, kernels, tones, tmp_path):
    """Adam's first mean is a tenth of it."""
    folder, data = tmp_path / "model", tmp_path / "data"
    model = save_mix(folder, ["a", "b"], **style)
    files = [tones / "train0.wav", tones / "train1.wav"]
    rows = "".join(f"{file.name}\t{len(read_audio(file))}\n" for file in files)
    for subset in ("train", "valid"):
        write(data / f"{subset}.tsv", f"{tones}\n{rows}")
        write(data / f"{subset}.label", "a\nb\n")
    still = ["apply_mask=false", "layerdrop=0", "freeze_finetune_updates=0"]
    training = on(data, tmp_path / "run", f"model.w2v_path={folder}", *NO_DROPOUT)
    training.train(
        *(f"model.{key}" for key in still),
        *("optimization.max_update=1", "optimization.clip_norm=0", f"common.kernels={kernels}"),
    )
    for label, file in enumerate(files):
        (model(**inputs_for(folder, file), labels=torch.tensor([label])).loss / 2).backward()
    state = training.checkpoint()["fairtrain"]["optimizer"]["state"]
    projection = model.base_model.feature_projection.projection.weight
    lowest = "w2v_encoder.w2v_model.post_extract_proj.weight"
    for name, theirs in {"layer_weights": model.layer_weights, lowest: projection}.items():
        difference = 10 * state[name]["exp_avg"] - theirs.grad
        assert difference.norm() < 1e-4 * theirs.grad.norm(), name


def test_a_mix_can_be_added_to_a_head_but_not_within_a_run(tones, tmp_path):
    mix = "model.use_weighted_layer_sum=true"
    plain = on(tones, tmp_path / "plain", "optimization.max_update=1")
    plain.train()
    assert "use_weighted_layer_sum=false" in plain.train(mix, status=2).err
    start = (f"model.w2v_path={plain.folder}", "optimization.lora_rank=2")
    mixed = on(tones, tmp_path / "mixed", *start, "optimization.max_update=1", "optimization.lr=0")
    mixed.train(mix)
    assert mixed.weights()["classifier.weight"].equal(plain.weights()["classifier.weight"])
    assert mixed.weights()["layer_weights"].tolist() == [0, 0, 0, 0]
    export = ("export", mixed.folder, "--format", "peft", "--out", tmp_path / "out")
    assert "use_weighted_layer_sum" in run("checkpoint", *export, status=2).err


def test_labels_as_editors_save_them_and_one_that_is_missing(corpus, tmp_path):
    rows = {
        name: len((corpus / f"{name}.wrd").read_text().splitlines()) for name in ("train", "valid")
    }
    saved = ["\ufeffh\u00e9ros", "low  voice ", "he\u0301ros", "low voice"]
    for name, count in rows.items():
        write(
            corpus / f"{name}.label", "\r\n".join((saved + saved[1:] * count)[:count]) + "\r\n\r\n"
        )
    assert "2 classes" in on(corpus, tmp_path / "a").train("optimization.max_update=1").out
    write(corpus / "valid.label", "a\n\n" + "b\n" * (rows["valid"] - 2))
    assert "valid.label:2" in on(corpus, tmp_path / "b").train(status=2).err


def test_a_cut_model_resumes_as_it_is_and_has_no_adapter_for_peft(tones, tmp_path):
    training = on(tones, tmp_path / "run", "model.keep_layers=2", "optimization.lora_rank=2")
    training.train("optimization.max_update=1")
    assert "shape cannot change" in training.train("model.keep_layers=1", status=2).err
    moved = shutil.copy(MODELS / "wav2vec_ctc_base.pt", tmp_path)
    assert "@ 1 updates" in training.train(f"model.w2v_path={moved}").out
    export = ("export", training.folder, "--format", "peft", "--out", tmp_path / "out")
    assert "keep_layers" in run("checkpoint", *export, status=2).err
    scored = ("--data", CORPUS, "--subset", "valid")
    assert "--labels" in run("eval", training.folder, *scored, status=2).err


def test_a_tables_column_keeps_its_classes_apart(tones, tmp_path):
    classes = ["-1", "1", "A", "A-", "very sad"]
    rows = "".join(f"{tones}/train{row}.wav,{classes[row % 5]}\n" for row in range(20))
    table = write(tmp_path / "table.csv", "path,emotion\n" + rows)
    verbatim = ("--text-column", "emotion", "--case", "keep", "--punctuation", "keep")
    run("prepare", table, *verbatim, "--out", tmp_path / "data")
    training = ClassifierRun(tmp_path / "run", f"task.data={tmp_path / 'data'}")
    training.train("optimization.max_update=1")
    assert training.checkpoint()["fairtrain"]["dictionaries"]["label"][4:] == classes


def test_a_stated_shape_is_cut_too_and_resumes(tones, tmp_path):
    shape = ["encoder_layers=2", "encoder_embed_dim=16", "encoder_ffn_embed_dim=8", "conv_pos=8"]
    shape += ["encoder_attention_heads=2", "conv_feature_layers='[(8,320,320)]'"]
    stated = [f"model.w2v_args.model.{key}" for key in shape]
    training = on(tones, tmp_path / "run", "model.w2v_path=null", "model.keep_layers=1", *stated)
    training.train("optimization.max_update=1")
    assert {name.split(".")[4] for name in training.weights() if "encoder.layers" in name} == {"0"}
    assert "@ 1 updates" in training.train("optimization.max_update=2").out
