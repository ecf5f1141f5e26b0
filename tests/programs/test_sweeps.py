"""fairtrain-train --multirun."""

import csv
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import yaml
from launching import compile_library
from running import BIN, CORPUS, DEADLINE_SECONDS, PreTraining, Run, read_metrics, read_until, run


class Sweep(Run):
    def arguments(self, *overrides):
        single = [str(word) for word in super().arguments("optimization.max_update=2", *overrides)]
        return ["-m", *(word.replace("hydra.run.dir=", "hydra.sweep.dir=") for word in single)]

    def table(self):
        with (self.folder / "results.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def statuses(self):
        return [row["status"] for row in sorted(self.table(), key=lambda row: row["job"])]


def processes_naming(folder):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [file.parent.name] * (os.fsencode(folder) in file.read_bytes())
        except OSError:
            continue
    return found


def test_jobs_get_their_own_folders_and_are_ranked(tmp_path, new_run):
    saves = tmp_path / "absolute"
    sweep = Sweep(tmp_path / "sweep", "checkpoint.best_checkpoint_metric=loss")
    axes = ("optimization.lr=[0],[1e-2]", "model.mask_prob=0.5,0.65")
    result = sweep.train(f"checkpoint.save_dir={saves}", *axes)

    assert "Loaded checkpoint" not in result.out
    table = sweep.table()
    assert [row["rank"] for row in table] == ["1", "2", "3", "4"]
    scores = [float(row["best_loss"]) for row in table]
    assert scores == sorted(scores) and scores[0] < scores[-1]
    for row in table:
        assert row["folder"] == str(saves / row["job"])
        assert float(row["best_loss"]) == read_metrics(row["folder"], "valid")[-1]["loss"]
        config = yaml.safe_load((sweep.folder / row["job"] / ".hydra/config.yaml").read_text())
        assert config["model"]["mask_prob"] == float(row["model.mask_prob"])
    assert re.search(rf"\n1 +{table[0]['job']} +finished +{scores[0]:.3f} +2 ", result.out)

    alone = new_run("optimization.max_update=2", "optimization.lr=1e-2", "model.mask_prob=0.65")
    alone.train()
    assert [row["loss"] for row in read_metrics(saves / "3", "train_inner")] == alone.losses()

    other = Sweep(tmp_path / "other", f"checkpoint.save_dir={saves}", "common.seed=5,6")
    assert "a job with other options" in other.train(status=2).err


def test_every_job_is_checked_before_the_first_starts(tmp_path):
    sweep = Sweep(tmp_path / "sweep")
    errors = sweep.train("common.seed=1,2", "model.dropout=0.1,2", status=2).err
    assert errors.count("error:") == 1
    assert "at: model.dropout=2, in job 1 and 1 more" in errors
    errors = sweep.train("common.seed=1,2", "hydra.sweep.subdir=same", status=2).err
    assert "jobs 0 and 1 have the same folder" in errors
    launcher = {"RANK": "0", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "1"}
    errors = sweep.train("common.seed=1,2", status=2, env=os.environ | launcher).err
    assert "several commands" in errors
    assert not sweep.folder.exists()


@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [
        ("task.data", CORPUS, "no_such_data"),
        ("dataset.valid_subset", "valid", "no_such_subset"),
        ("checkpoint.finetune_from_model", "null", "no_such_model.pt"),
        ("checkpoint.best_checkpoint_metric", "wer", "no_such_score"),
    ],
)
def test_bad_inputs_of_later_jobs_are_named_before_the_first_starts(key, good, bad, tmp_path):
    sweep = Sweep(tmp_path)
    result = sweep.train(f"{key}={good},{bad}", "common.seed=1,2", status=2)
    events = re.findall(r"job (\d) .*? (starts|failed)", result.out)
    assert events == [("2", "failed"), ("3", "failed"), ("0", "starts"), ("1", "starts")]
    assert bad in result.err
    assert result.err.count("error:") == 2, "the cause once, and the count of failed jobs"
    assert sweep.statuses() == ["finished", "finished", "failed", "failed"]
    assert not (tmp_path / "2").exists()


def test_the_same_command_runs_only_what_failed(tmp_path):
    formula = '=HYPERLINK("x", "y")'
    arguments = [word for word in Sweep("").arguments() if not word.startswith("hydra.")]
    arguments.append(f"task.data='{formula}',{CORPUS}")
    result = run("train", *arguments, status=2, cwd=tmp_path)
    assert "1 of 2 jobs failed" in result.err
    [sweep] = map(Sweep, tmp_path.glob("multirun/tiny-????????"))
    assert sweep.statuses() == ["failed", "finished"]
    assert [row["task.data"] for row in sweep.table()] == [str(CORPUS), "'" + formula]
    assert sweep.table()[1]["rank"] == ""

    shutil.copytree(CORPUS, tmp_path / formula)
    result = run("train", *arguments, cwd=tmp_path)
    assert re.findall(r"job (\d) .* starts", result.out) == ["0"]
    assert sweep.statuses() == ["finished", "finished"]

    result = run("train", *arguments, "optimization.max_update=3", cwd=tmp_path)
    assert result.out.count("@ 2 updates") == 2


@pytest.mark.parametrize("folders", [[], ["hydra.sweep.dir=mine", "checkpoint.save_dir={}/saves"]])
def test_a_value_added_to_a_finished_sweep_runs_only_the_new_jobs(folders, tmp_path):
    arguments = [word for word in Sweep("").arguments() if not word.startswith("hydra.")]
    arguments += [word.format(tmp_path) for word in folders]

    def sweep(seeds):
        out = run("train", *arguments, f"common.seed={seeds}", cwd=tmp_path).out
        table = Sweep((tmp_path / re.search(r"this table is in (.*)", out)[1]).parent).table()
        scores = {row["common.seed"]: (row["folder"], float(row["best_wer"])) for row in table}
        return re.findall(r"seed=(\d) starts", out), scores

    _, before = sweep("2,3")
    started, after = sweep("1,2,3")
    assert started == ["1"]
    assert after.items() > before.items()
    assert len({folder for folder, _ in after.values()}) == 3
    assert sweep("3,1,2") == ([], after)


def test_a_finished_sweep_notices_that_its_data_has_changed(corpus, tmp_path):
    sweep = Sweep(tmp_path / "sweep", f"task.data={corpus}", "common.seed=1,2")
    sweep.train()
    (corpus / "notes.txt").write_text("no part of the data")
    sweep.train()
    for file in (corpus / "train.tsv", corpus / "train.ltr"):
        file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))
    assert "the training manifest has changed" in sweep.train(status=2).err


def test_a_collapsed_job_is_not_ranked(tmp_path):
    single = PreTraining(tmp_path, "wav2vec2_base", "optimization.lr=[1],[1e-4]").arguments()
    arguments = ["-m", *(str(word).replace(".run.dir=", ".sweep.dir=") for word in single)]

    def ranks():
        run("train", *arguments)
        return [(row["rank"], row["job"], row["status"]) for row in Sweep(tmp_path).table()]

    assert ranks() == [("1", "1", "finished"), ("", "0", "collapsed")]

    # Either the metrics or the log is enough. Release 0.1.0 wrote it only in the log.
    log, metrics = tmp_path / "0/hydra_train.log", tmp_path / "0/checkpoints/metrics.jsonl"
    text = log.read_text()
    log.unlink()
    assert ranks()[1] == ("", "0", "collapsed")
    log.write_text(text)
    metrics.write_text(metrics.read_text().replace('"collapsed"', '"other"'))
    assert ranks()[1] == ("", "0", "collapsed")


@pytest.mark.parametrize(
    ("number", "send", "ranks"), [(signal.SIGTERM, os.kill, 1), (signal.SIGINT, os.killpg, 2)]
)
def test_a_signal_stops_the_sweep_and_the_job_resumes(number, send, ranks, tmp_path):
    sweep = Sweep(tmp_path, "common.seed=1,2", "dataset.disable_validation=true")
    world = f"distributed_training.distributed_world_size={ranks}"
    with sweep.start(world, "optimization.max_update=100000", start_new_session=True) as process:
        try:
            read_until(process, "train_inner")
            send(process.pid, number)
            process.communicate(timeout=DEADLINE_SECONDS)
        finally:
            process.kill()
    assert process.returncode == 128 + number
    assert processes_naming(tmp_path) == []
    assert sweep.statuses() == ["stopped", "not run"]
    assert not (tmp_path / "1").exists()
    assert sweep.train().out.count("Loaded checkpoint") == 1


def test_no_job_outlives_a_killed_sweep(tmp_path):
    sweep = Sweep(tmp_path, "common.seed=1,2", "distributed_training.distributed_world_size=2")
    with sweep.start("optimization.max_update=100000") as process:
        try:
            read_until(process, "train_inner")
            assert len(processes_naming(tmp_path)) == 4
        finally:
            process.kill()
        # The pipe closes when the last process that holds it has gone.
        process.communicate(timeout=DEADLINE_SECONDS)
    assert processes_naming(tmp_path) == []


def test_jobs_run_side_by_side_on_spare_gpus(tmp_path):
    if b"libc10_cuda" not in subprocess.check_output(["ldd", BIN / "fairtrain-train"]):
        pytest.skip("this LibTorch has no CUDA")
    compile_library("fake_cuda_driver.c", tmp_path / "libcuda.so.1")
    # No LibTorch has kernels for such cards, so each job ends as soon as it has looked at its own.
    machine = {
        "LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', tmp_path)}",
        "FAKE_GPUS": "5",
        "FAKE_CAPABILITY": "30",
        "FAKE_LOG": str(tmp_path / "seen"),
        "CUDA_VISIBLE_DEVICES": "7,6,5,4,3",
    }
    sweep = Sweep(tmp_path / "sweep", "common.cpu=false", "common.seed=1,2,3")
    result = sweep.train(
        "distributed_training.distributed_world_size=2",
        "distributed_training.distributed_port=29671",
        status=1,
        env=os.environ | machine,
    )
    events = re.findall(r"job (\d) \S+ (starts on GPU [\d,]+|failed)", result.out)
    assert events[:2] == [("0", "starts on GPU 7,6"), ("1", "starts on GPU 5,4")]
    assert events[2][1] == "failed"
    assert set((tmp_path / "seen").read_text().split()) == {"7,6,5,4,3", "7,6", "5,4"}
    assert result.err.count("too old") == 3
