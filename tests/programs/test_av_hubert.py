"""AV-HuBERT from pre-training to transcripts, through the real programs."""

import json
import shutil
import sys

import numpy as np
import pytest
import soundfile
import torch
from clip_corpus import REAL_VIDEO, ClipRun, shared_corpus, speak, write_video
from comparing import assert_same_to_rounding
from launching import WORLD, free_port, slurm_step, starter, train, two_machines
from running import MODELS, ROOT, Run, run

RECIPES = ROOT / "configs/av_hubert"


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    training = ClipRun(tmp_path_factory.mktemp("pretrained"), "av_hubert")
    training.train()
    return training.model


class FineTuning(Run):
    """The published command, with a tiny decoder."""

    def arguments(self, *overrides):
        corpus = shared_corpus()
        decoder = ["layers=1", "embed_dim=16", "ffn_embed_dim=24"]
        return [
            *("--config-dir", RECIPES / "finetune", "--config-name", "base_lrs3_30h.yaml"),
            *(
                f"task.data={corpus}",
                f"task.label_dir={corpus}",
                f"task.tokenizer_bpe_model={corpus}/pieces.model",
            ),
            *(f"hydra.run.dir={self.folder}", f"common.user_dir={ROOT / 'tools'}"),
            *(f"model.decoder_{key}" for key in decoder),
            *(
                "task.image_crop_size=24",
                "dataset.max_tokens=100",
                "dataset.num_workers=1",
                "common.log_interval=1",
            ),
            *(
                "optimization.max_update=4",
                "lr_scheduler.warmup_steps=2",
                "optimizer.adam_eps=1e-4",
            ),
            *self.overrides,
            *overrides,
        ]


@pytest.mark.parametrize("file", sorted(RECIPES.glob("*/*.yaml")), ids=lambda file: file.stem)
def test_each_recipe_is_valid(file, tmp_path):
    needed = ["task.data=/absent"]
    if file.parent.name == "finetune":
        needed += ["model.w2v_path=w.pt", "task.tokenizer_bpe_model=m", "task.noise_wav=n"]
    arguments = ("--config-dir", file.parent, "--config-name", file.stem, f"{WORLD}=1", *needed)
    assert "task.data is not a folder" in run("train", *arguments, cwd=tmp_path, status=2).err


def test_two_machines_under_torchrun_or_srun_equal_one_process(pretrained, tmp_path):
    settings = (f"model.w2v_path={pretrained}", "model.freeze_finetune_updates=2")
    alone = FineTuning(tmp_path / "alone", *settings, f"{WORLD}=1")
    start = FineTuning(tmp_path / "start", *settings, f"{WORLD}=1")
    start.train("optimization.max_update=1", "optimization.lr=0")
    assert "has no effect in fairtrain" in alone.train("optimization.update_freq=2").out
    spread = FineTuning(tmp_path / "spread", *settings, f"{WORLD}=2")
    with two_machines(tmp_path) as machines, starter(tmp_path) as begin:
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--no-python"]
        torchrun += ["--master-addr=alpha", f"--master-port={free_port()}"]
        commands = [
            begin(machine([*torchrun, f"--node-rank={rank}", *train(spread)]))
            for rank, machine in enumerate(machines)
        ]
        outputs = [command.finish() for command in commands]
        assert "launcher: torchrun; 2 ranks" in outputs[0]
        under_srun = FineTuning(tmp_path / "srun", *settings, f"{WORLD}=2")
        commands = [
            begin(machine(train(under_srun)), **slurm_step(2, 2, task))
            for task, machine in enumerate(machines)
        ]
        outputs = [command.finish() for command in commands]
        assert "launcher: srun; 2 ranks" in outputs[0]
    assert_same_to_rounding(under_srun, alone, start.weights())
    assert_same_to_rounding(spread, alone, start.weights())
    for name, buffer in alone.weights().items():
        if "running_" in name or "num_batches" in name:
            torch.testing.assert_close(spread.weights()[name], buffer)


def test_a_frozen_encoder_keeps_its_weights_while_its_statistics_move(pretrained, tmp_path):
    frozen = FineTuning(tmp_path, f"model.w2v_path={pretrained}", f"{WORLD}=1")
    frozen.train()
    before = torch.load(pretrained, weights_only=True)["model"]
    after = {
        name.removeprefix("encoder.w2v_model."): value for name, value in frozen.weights().items()
    }
    moved = {
        name.split(".")[-1]
        for name in before.keys() & after.keys()
        if not before[name].equal(after[name])
    }
    assert moved == {"running_mean", "running_var", "num_batches_tracked", "mask_emb"}
    # The run needs the pre-trained model no longer.
    assert (
        "done training" in frozen.train("model.w2v_path=gone.pt", "optimization.max_update=5").out
    )


def test_a_dropout_that_pre_training_did_not_store_keeps_its_default(pretrained, tmp_path):
    content = torch.load(pretrained, weights_only=True)
    del content["fairtrain"]["config"]["model"]["dropout"]
    torch.save(content, tmp_path / "unstored.pt")

    def losses(name, source, *overrides):
        each = FineTuning(tmp_path / name, f"model.w2v_path={source}", f"{WORLD}=1", *overrides)
        each.train("optimization.max_update=2")
        each.train()
        return each.losses()

    kept = losses("kept", tmp_path / "unstored.pt")
    assert kept == losses("stated", pretrained, "model.dropout=0.1")
    assert kept != losses(
        "replaced", tmp_path / "unstored.pt", "model.replace_unstored_options=true"
    )


def test_a_source_that_does_not_suit_is_refused(pretrained, tmp_path):
    for overrides, message in [
        (
            [f"model.w2v_path={MODELS / 'hubert.pt'}"],
            "not an AV-HuBERT checkpoint: its model is 'hubert'",
        ),
        (
            [f"model.w2v_path={pretrained}", "task.normalize=false"],
            "the model was trained with true",
        ),
        (
            [f"model.w2v_path={pretrained}", "model.w2v_args.model.conv_pos=4"],
            "conv_pos is 8 in the stored model",
        ),
    ]:
        assert message in FineTuning(tmp_path, f"{WORLD}=1", *overrides).train(status=2).err
    assert "fine-tune it first" in run("transcribe", pretrained, "a.mp4", status=2).err


@pytest.mark.parametrize(("flags", "rate"), [((), 100), (("--layer=2",), 25)])
def test_units_feed_the_next_iteration(pretrained, tmp_path, flags, rate):
    model = ["--model", pretrained] if flags else []
    printed = run("units", shared_corpus(), "--out", tmp_path, "--clusters=6", *model, *flags).out
    assert f"model.label_rate={rate}" in printed
    if flags:
        counts = [
            [len(line.split()) for line in (folder / "valid.km").read_text().splitlines()]
            for folder in (tmp_path, shared_corpus())
        ]
        assert counts[0] == counts[1]
    again = ClipRun(
        tmp_path / "run", "av_hubert", f"task.label_dir={tmp_path}", f"task.label_rate={rate}"
    )
    features = [
        "model.masking_type=feature",
        "model.mask_prob_image=0.4",
        "model.mask_length_image=3",
    ]
    output = again.train(
        *features, "model.sim_type=dot", "task.pad_audio=false", f"model.w2v_path={pretrained}"
    ).out
    assert "start at random: mask_emb" in output and "subset 'train': 24 clips" in output


@pytest.fixture(scope="module", params=["av_hubert_seq2seq", "av_hubert_ctc"])
def learnt(request, tmp_path_factory):
    settings = [
        "chance=0",
        "optimization.max_update=300",
        "optimization.lr=0.01",
        "dataset.batch_size=6",
        "common.log_interval=100",
    ]
    settings += [
        "model.layerdrop=0",
        "dataset.validate_interval=100",
        "checkpoint.save_interval=100",
        "model.apply_mask=false",
        # As in the original, it would also apply to validation on the subset named train.
        "task.image_aug=false",
    ]
    training = ClipRun(tmp_path_factory.mktemp("learnt"), request.param, *settings)
    training.train(
        *(
            ["task.eval_wer=true", "task.eval_wer_config.beam=1", "dataset.valid_subset=train"]
            if "seq2seq" in request.param
            else []
        )
    )
    return training


def test_a_trained_model_scores_and_transcribes(learnt, tmp_path):
    corpus = shared_corpus()
    scores = json.loads(run("eval", learnt.model, "--data", corpus, "--subset=train", "--json").out)
    assert scores["wer"] < 20
    half = run("eval", learnt.model, "--data", corpus, "--subset=train", "--json", "--half")
    assert json.loads(half.out)["wer"] < 20
    if "seq2seq" in learnt.recipe:
        assert [row["wer"] for row in learnt.metrics() if "wer" in row][-1] == pytest.approx(
            scores["wer"]
        )
    _, grey, sound = speak((corpus / "train.wrd").read_text().splitlines()[0])
    window = f"--window-seconds={len(grey) / 25 + 0.01}"

    def transcribe_repeated(times):
        """The sound is in a file beside the video."""
        write_video(tmp_path / "clip.mkv", np.tile(grey, (times, 1, 1)), codec="ffv1")
        soundfile.write(tmp_path / "clip.wav", np.tile(sound, times), 16000)
        flags = ("--modalities=audio,video", window, "--format=json")
        return json.loads(run("transcribe", learnt.model, tmp_path / "clip.mkv", *flags).out)

    once, twice = transcribe_repeated(1), transcribe_repeated(2)
    assert once["text"] != "" and once["words"][-1]["end"] <= once["duration"]
    assert all(0.1 < word["confidence"] <= 1 for word in once["words"])
    assert twice["text"].split()[:2] == once["text"].split()[:2]
    second = next(word for word in twice["words"] if word["start"] >= once["duration"])
    assert second["word"] == once["words"][0]["word"]


def test_one_bad_video_costs_no_other_its_transcript(learnt, tmp_path):
    write_video(tmp_path / "face.mp4", speak("ab", 256)[1])
    shutil.copy(shared_corpus() / "audio/train0.wav", tmp_path / "face.wav")
    files = [
        shared_corpus() / "video/train0.mp4",
        tmp_path / "face.mp4",
        shared_corpus() / "video/train1.mp4",
    ]
    result = run("transcribe", learnt.model, *files, status=2)
    assert [line.split("\t")[0] for line in result.out.splitlines()] == [
        str(files[0]),
        str(files[2]),
    ]
    assert "fairtrain does not find the mouth" in result.err


def decode(model, results, *overrides, **options):
    config = ("--config-dir", RECIPES, "--config-name", "s2s_decode")
    paths = (f"common_eval.path={model}", f"common_eval.results_path={results}")
    return run("generate", *config, *paths, *overrides, **options)


def test_decoding_takes_the_originals_keys(learnt, tmp_path):
    both = "override.modalities=[audio,video]"
    if "ctc" in learnt.recipe:
        assert "fairtrain-eval" in decode(learnt.model, tmp_path, both, status=2).err
        return
    for overrides, message in [
        ([], "'override.modalities' needs a value"),
        ([both, "generation.lm_weight=1"], "fairtrain lacks fairseq's generation.lm_weight=1"),
        ([both, "override.noise_prop=1"], "did you mean 'override.noise_prob'"),
        ([both, "override.data=/absent"], "override.data is not a folder"),
    ]:
        assert message in decode(learnt.model, tmp_path, *overrides, status=2).err
    moved = shutil.copytree(shared_corpus(), tmp_path / "moved")
    (moved / "valid.wrd").write_text("ZZ top\n" * 4)
    decode(
        f"{learnt.model}:{learnt.model}",
        tmp_path,
        both,
        f"+override.data={moved}",
        "generation.lm_weight=0",
    )
    (found,) = (json.loads(file.read_text()) for file in tmp_path.glob("hypo-*.json"))
    assert sorted(found["utt_id"]) == [f"valid{row}" for row in range(4)]
    assert all("<unk>" in reference for reference in found["ref"]) and all(found["hypo"])


@pytest.mark.skipif(not REAL_VIDEO.is_dir(), reason=f"no real video in {REAL_VIDEO}")
def test_a_small_model_memorises_real_clips_from_video_alone(tmp_path, out):
    names = [line.split()[0] for line in (REAL_VIDEO / "test.tsv").read_text().splitlines()[1:]]
    texts = (REAL_VIDEO / "test.wrd").read_text().splitlines()
    (tmp_path / "list.txt").write_text(
        "".join(f"{n} {t}\n" for n, t in zip(names, texts, strict=True))
    )
    run(
        "prepare",
        tmp_path / "list.txt",
        "--audio",
        REAL_VIDEO / "video",
        "--video",
        "--subset=train",
        "--out",
        out,
    )
    training = ClipRun(
        tmp_path / "run",
        "av_hubert_seq2seq",
        f"corpus={out}",
        f"task.tokenizer_bpe_model={out}/sentencepiece.model",
    )
    training.train(
        *(
            "task.modalities=[video]",
            "task.image_crop_size=48",
            "task.image_aug=false",
            "chance=0",
            "model.layerdrop=0",
        ),
        *(
            "model.w2v_args.model.encoder_embed_dim=32",
            "model.decoder_embed_dim=32",
            "model.decoder_ffn_embed_dim=64",
        ),
        *(
            "dataset.batch_size=11",
            "dataset.required_batch_size_multiple=1",
            "dataset.disable_validation=true",
        ),
        *(
            "optimization.max_update=120",
            "optimization.lr=0.008",
            "lr_scheduler._name=polynomial_decay",
            "checkpoint.save_interval=1000",
        ),
    )
    shutil.copytree(REAL_VIDEO / "video", tmp_path / "silent")
    lines = run(
        "transcribe", training.model, *(tmp_path / f"silent/{name}.mp4" for name in names)
    ).out
    assert [line.split("\t")[1] for line in lines.splitlines()] == [text.lower() for text in texts]
