"""A decoder on a wav2vec 2.0 or HuBERT encoder."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
import torch
from running import CORPUS, DEADLINE_SECONDS, MODELS, NO_DROPOUT, ROOT, Seq2SeqRun, run


def validation_set():
    root, *rows = (CORPUS / "valid.tsv").read_text().splitlines()
    files = [CORPUS / root / row.split("\t")[0] for row in rows]
    return files, (CORPUS / "valid.ltr").read_text().splitlines()


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        [
            f"model.w2v_path={MODELS / 'hubert.pt'}",
            *("model.decoder_normalize_before=true", "model.decoder_learned_pos=true"),
            "model.share_decoder_input_output_embed=true",
        ],
    ],
)
def test_fairseq_gives_an_export_the_same_loss(tmp_path, overrides):
    training = Seq2SeqRun(tmp_path / "run", "optimization.sentence_avg=false", *overrides)
    training.train()
    run(
        "checkpoint",
        "export",
        training.checkpoints / "checkpoint_last.pt",
        "--format=fairseq",
        "--out",
        tmp_path / "model.pt",
    )
    files, letters = validation_set()
    waveforms = [torch.from_numpy(soundfile.read(file, dtype="float32")[0]) for file in files]
    torch.save(list(zip(waveforms, letters, strict=True)), tmp_path / "inputs.pt")
    subprocess.run(
        [
            sys.executable,
            Path(__file__).with_name("fairseq_decoder_logits.py"),
            tmp_path,
            tmp_path / "model.pt",
        ],
        env=os.environ
        | {"PYTHONPATH": str(ROOT / "tools/bench"), "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"},
        timeout=DEADLINE_SECONDS,
        check=True,
    )
    losses = torch.load(tmp_path / "found.pt")
    assert training.metrics("valid")[-1]["loss"] == pytest.approx(
        sum(losses) / len(losses) / math.log(2), rel=1e-5
    )
    transcripts = [
        run("transcribe", model, files[0]).out
        for model in (tmp_path / "model.pt", training.checkpoints / "checkpoint_last.pt")
    ]
    assert transcripts[0] == transcripts[1]


def test_it_learns_and_validation_agrees_with_eval(tmp_path):
    training = Seq2SeqRun(
        tmp_path,
        *NO_DROPOUT,
        "model.decoder_dropout=0",
        "model.apply_mask=false",
        "model.layerdrop=0",
    )
    training.train(
        *(
            "dataset.train_subset=valid",
            "model.decoder_embed_dim=32",
            "model.decoder_ffn_embed_dim=64",
            "dataset.batch_size=8",
        ),
        *(
            "optimization.max_update=250",
            "optimization.lr=0.01",
            "dataset.validate_interval=1000",
            "checkpoint.save_interval=1000",
        ),
        *(
            "task.eval_wer=true",
            "task.eval_wer_config.beam=5",
            "checkpoint.best_checkpoint_metric=wer",
        ),
    )
    scores = json.loads(
        run(
            "eval",
            training.checkpoints / "checkpoint_best.pt",
            "--data",
            CORPUS,
            "--subset=valid",
            "--beam=5",
            "--json",
        ).out
    )
    assert scores["wer"] == pytest.approx(training.metrics("valid")[-1]["wer"])
    assert scores["wer"] < 20


def test_it_needs_the_tasks_switch_and_skips_what_it_cannot_hold(tmp_path):
    training = Seq2SeqRun(tmp_path)
    assert (
        "set task.autoregressive=true" in training.train("task.autoregressive=false", status=2).err
    )
    longest = max(len(line.split()) for line in (CORPUS / "train.ltr").read_text().splitlines())
    assert (
        "longer than model.max_target_positions"
        in training.train(f"model.max_target_positions={longest}").out
    )
