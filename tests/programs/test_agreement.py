"""Ranks that differ in their options, files or version say so before any update."""

import re
import shutil
import subprocess

import pytest
from launching import (
    TRAINING,
    WORLD,
    need,
    one_machine_of,
    train,
)
from running import BIN, MODELS, run
from test_beam_search import ARPA


def assert_differ(ranks, subject, values=(".+", ".+")):
    pattern = rf"differ in .*{subject}.*\n  rank 0: {values[0]}\n  rank 1: {values[1]}\n"
    for rank in ranks:
        assert re.search(pattern, rank.finish(2)), rank.text
        assert TRAINING not in rank.text


def test_ranks_differ_in_an_option(start_pair):
    assert_differ(start_pair(own=["model.mask_length=4"]), "model.mask_length", (3, 4))


def test_ranks_differ_in_the_world_size(start_pair):
    assert_differ(start_pair(own=[f"{WORLD}=3"]), "distributed_world_size", (2, 3))


def test_ranks_differ_in_dictionary_and_manifest(start_pair, corpus):
    for name in ("dict.ltr.txt", "train.tsv", "train.ltr"):
        *rest, before_last, last = (corpus / name).read_text().splitlines(keepends=True)
        (corpus / name).write_text("".join([*rest, last, before_last]))
    ranks = start_pair(own=[f"task.data={corpus}"])
    assert_differ(ranks, "dictionary")
    assert_differ(ranks, "train.tsv")


def test_ranks_compare_a_language_model_by_its_content(start_pair, tmp_path):
    def ranks_given(own_content):
        (tmp_path / "own.arpa").write_text(own_content)
        key = "criterion.wer_kenlm_model"
        return start_pair(
            f"{key}={tmp_path / 'words.arpa'}", own=[f"{key}={tmp_path / 'own.arpa'}"]
        )

    (tmp_path / "words.arpa").write_text(ARPA)
    assert_differ(ranks_given(ARPA.replace("-0.5", "-0.4")), "validation decodes")
    for rank in ranks_given(ARPA):
        rank.finish(0)


def test_a_rank_that_cannot_see_the_checkpoint(start, new_run, address):
    job = new_run()
    job.train("optimization.max_update=1")
    hide = [
        need("unshare"),
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs none "$0" && exec "$@"',
        job.folder,
    ]
    if subprocess.run([*hide, "true"], check=False).returncode != 0:
        pytest.skip("mounting needs root")
    first, second = (train(job, *one_machine_of(2, rank, address)) for rank in range(2))
    ranks = [start(first), start([*hide, *second])]
    assert_differ(ranks, "starting checkpoint", ("checkpoint_last.pt at update 1", "none"))


def test_ranks_differ_in_the_pre_trained_model(start_pair):
    other = f"model.w2v_path={MODELS / 'wav2vec2_base.pt'}"
    assert_differ(start_pair(own=[other]), "model.w2v_path")


def test_ranks_differ_in_version(start, address, tmp_path):
    version = run("doctor", "--version").out.split()[-1]
    other_version = re.sub(r"\d", "9", version)
    for file in (BIN / "fairtrain-doctor", BIN / f"libfairtrain-{version}.so"):
        copy = shutil.copy(file, tmp_path / file.name.replace(version, other_version))
        copy.write_bytes(file.read_bytes().replace(version.encode(), other_version.encode()))
    programs = (BIN / "fairtrain-doctor", tmp_path / "fairtrain-doctor")
    ranks = [
        start([program, "common.cpu=true", *one_machine_of(2, rank, address)])
        for rank, program in enumerate(programs)
    ]
    assert_differ(ranks, "version", (version, other_version))
