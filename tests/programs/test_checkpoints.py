"""Which checkpoints are written, which one a run starts from, and what happens when they go bad."""

import io
import os
import re
import resource
import shutil
import signal
import subprocess
import zipfile

import pytest
import torch
from launching import compile_library
from running import MODELS, load_checkpoint, read_until
from running import run as run_program

EPOCH_FILES = "checkpoint.no_epoch_checkpoints=false"
TWO_UPDATES_AN_EPOCH = "optimization.update_freq=4"


def updates_in(file):
    return load_checkpoint(file)["fairtrain"]["progress"]["updates"]


def test_names_and_how_many_are_kept(new_run):
    run = new_run(EPOCH_FILES, "dataset.batch_size=6", "optimization.max_update=15")
    run.train(
        *("checkpoint.save_interval_updates=1", "checkpoint.keep_interval_updates=2"),
        *("checkpoint.keep_interval_updates_pattern=5", "checkpoint.keep_last_epochs=2"),
        *("checkpoint.keep_best_checkpoints=2", "checkpoint.best_checkpoint_metric=loss"),
    )
    scores = sorted((row["loss"], row["num_updates"]) for row in run.metrics("valid"))
    assert len(scores) == 15
    assert run.files() == [
        *sorted(f"checkpoint.best_loss_{loss:.3f}0.pt" for loss, _ in scores[:2]),
        *("checkpoint2.pt", "checkpoint3.pt"),
        *("checkpoint_2_5.pt", "checkpoint_3_10.pt", "checkpoint_4_13.pt"),
        *("checkpoint_4_14.pt", "checkpoint_4_15.pt", "checkpoint_best.pt", "checkpoint_last.pt"),
    ]
    assert updates_in(run.checkpoints / "checkpoint_best.pt") == scores[0][1]
    assert updates_in(run.checkpoints / "checkpoint_last.pt") == 15


def updates_by_name(run):
    files = run.checkpoints.rglob("*.pt")
    return {str(file.relative_to(run.checkpoints)): updates_in(file) for file in files}


def test_writing_to_one_name_changes_no_other(new_run):
    run = new_run(EPOCH_FILES, TWO_UPDATES_AN_EPOCH, "checkpoint.keep_best_checkpoints=2")
    run.train()
    before = updates_by_name(run)
    assert len({(run.checkpoints / name).stat().st_ino for name in before}) == len(before) == 8
    shutil.copyfile(run.checkpoints / "checkpoint1.pt", run.checkpoints / "checkpoint_last.pt")
    assert updates_by_name(run) == before | {"checkpoint_last.pt": 2}


def test_the_save_before_the_last_is_there_to_fall_back_to(new_run):
    run = new_run(TWO_UPDATES_AN_EPOCH, "dataset.disable_validation=true")
    run.train()
    results = run.results()
    os.truncate(run.checkpoints / "checkpoint_last.pt", 1000)
    assert (
        "previous/checkpoint_last.pt, the newest whole checkpoint, at update 4" in run.train().out
    )
    assert run.results() == results

    for file in run.checkpoints.glob("checkpoint*"):
        file.unlink()
    assert "this is a new run" in run.train("optimization.max_update=1").out
    assert updates_by_name(run) == {"checkpoint_last.pt": 1}


@pytest.fixture(scope="module")
def faulty_disk(tmp_path_factory):
    """Makes an environment with the given variables of faulty_disk.c."""
    library = compile_library("faulty_disk.c", tmp_path_factory.mktemp("disk") / "faulty_disk.so")
    return lambda **faults: os.environ | {"LD_PRELOAD": str(library)} | faults


@pytest.mark.parametrize("name", ["/checkpoint_best.pt", "checkpoints/checkpoint_last.pt"])
def test_a_kill_within_a_save_leaves_the_same_best(name, faulty_disk, new_run):
    # This run's validation loss rises, so the save that is cut short is the best.
    options = [TWO_UPDATES_AN_EPOCH, "checkpoint.best_checkpoint_metric=loss"]
    options.append("checkpoint.maximize_best_checkpoint_metric=true")
    straight, killed = (new_run(*options, "checkpoint.keep_best_checkpoints=2") for _ in range(2))
    straight.train()
    killed.train("optimization.max_update=4")
    assert killed.train(status=None, env=faulty_disk(KILL_RENAMING=name)).status != 0
    assert updates_in(killed.checkpoints / "checkpoint_last.pt") == 4
    killed.train()
    assert updates_by_name(killed) == updates_by_name(straight)


@pytest.mark.parametrize("more", [[], ["checkpoint.no_last_checkpoints=true"]])
def test_so_does_a_kill_within_the_first_save(more, faulty_disk, new_run):
    options = [TWO_UPDATES_AN_EPOCH, EPOCH_FILES, "checkpoint.keep_best_checkpoints=2", *more]
    straight, killed = (new_run(*options, "optimization.max_update=2") for _ in range(2))
    straight.train()
    assert killed.train(status=None, env=faulty_disk(KILL_RENAMING="_best.pt")).status != 0
    assert 0 < len(list(killed.checkpoints.glob("*.pt"))) < len(straight.files())
    killed.train()
    assert updates_by_name(killed) == updates_by_name(straight)


def test_a_folder_that_cannot_be_tidied_costs_no_checkpoint(new_run):
    run = new_run(TWO_UPDATES_AN_EPOCH)
    run.checkpoints.mkdir(parents=True)
    (run.checkpoints / "previous").touch()
    assert "cannot tidy" in run.train().text
    assert updates_in(run.checkpoints / "checkpoint_last.pt") == 6


def test_a_failed_final_save_is_tried_again_alone(new_run):
    run = new_run("checkpoint.no_epoch_checkpoints=false", TWO_UPDATES_AN_EPOCH)
    run.train("optimization.max_update=4")
    (run.checkpoints / "checkpoint3.pt/in_the_way").mkdir(parents=True)
    assert "checkpoint3.pt" in run.train(status=1).err
    assert updates_in(run.checkpoints / "checkpoint_last.pt") == 6


def test_a_read_error_is_not_damage(faulty_disk, new_run):
    run = new_run()
    run.train("optimization.max_update=1")
    error = run.train(status=1, env=faulty_disk(FAIL_READS="99")).err
    assert "Is a directory" in error and "may be sound" in error
    text = run.train(env=faulty_disk(FAIL_READS="1")).out
    assert f"Loaded checkpoint {run.checkpoints / 'checkpoint_last.pt'}" in text
    assert run.files() == ["checkpoint_best.pt", "checkpoint_last.pt"]


def test_a_slow_disk_is_no_hang(faulty_disk, new_run):
    run = new_run()
    run.train("optimization.max_update=1")
    run.train("distributed_training.heartbeat_timeout=2", env=faulty_disk(SLOW_DISK="1"))
    assert updates_in(run.checkpoints / "checkpoint_last.pt") == 6


def test_a_hung_run_folder_does_not_hang_the_watchdog_with_its_warning(faulty_disk, new_run):
    run = new_run("distributed_training.heartbeat_timeout=2")
    run.train(status=-signal.SIGALRM, env=faulty_disk(HANG_LOG="1"))


def test_a_checkpoint_larger_than_the_hosts_memory_is_not_read(new_run):
    run = new_run()
    run.checkpoints.mkdir(parents=True)
    last = run.checkpoints / "checkpoint_last.pt"
    last.touch()
    os.truncate(last, 8 << 40)
    error = run.train(status=1).err
    last.unlink()
    assert "give the job more host memory" in error


@pytest.mark.parametrize(
    "change", ["optimization.sentence_avg=true", "dataset.valid_subset=train", "rows"]
)
def test_a_best_score_is_compared_only_with_its_like(change, new_run, corpus, tmp_path):
    run = new_run(
        *(f"task.data={corpus}", TWO_UPDATES_AN_EPOCH, EPOCH_FILES),
        *("checkpoint.best_checkpoint_metric=loss", "checkpoint.keep_best_checkpoints=2"),
    )
    run.train("optimization.max_update=4")
    if change == "rows":
        drop_last_row(corpus, "valid")
    changes = [] if change == "rows" else [change]
    assert "the best score starts again" in run.train(*changes).out
    assert [updates_in(file) for file in run.checkpoints.glob("checkpoint*best*")] == [6, 6]
    assert sorted(map(updates_in, run.checkpoints.glob("superseded/*.best_*"))) == [2, 4]
    if changes:
        average = ["average", run.checkpoints, "--best", 2, "--out", tmp_path / "mean.pt"]
        assert "has 1 different one" in run_program("checkpoint", *average, status=2).err
    assert "starts again" not in run.train(*changes).out


@pytest.mark.parametrize("change", ["dataset.max_valid_steps=0", "labels"])
def test_fewer_batches_or_other_references_start_it_again_too(change, new_run, corpus):
    run = new_run(f"task.data={corpus}", TWO_UPDATES_AN_EPOCH)
    run.train("optimization.max_update=4")
    if change == "labels":
        (corpus / "valid.ltr").write_text((corpus / "valid.ltr").read_text().replace("E", "A"))
    assert "the best score starts again" in run.train(*[change] * (change != "labels")).out


def drop_last_row(corpus, subset):
    for file in (corpus / f"{subset}.tsv", corpus / f"{subset}.ltr"):
        file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))


@pytest.mark.parametrize(("updates", "then"), [(1, "1 begins again"), (2, "2 has the new rows")])
def test_a_finished_run_whose_data_changed_says_so(updates, then, new_run, corpus):
    run = new_run(f"task.data={corpus}", TWO_UPDATES_AN_EPOCH, f"optimization.max_update={updates}")
    run.train()
    drop_last_row(corpus, "train")
    result = run.train(status=2)
    assert "that run has finished" in result.err and "begins again" not in result.text
    assert "this is a new run" in run.train(re.search(r"\S+=NEW_FOLDER", result.err)[0]).out
    assert f"so epoch {then}" in run.train("optimization.max_update=3").out


def test_a_higher_score_may_be_the_better(new_run):
    run = new_run(TWO_UPDATES_AN_EPOCH, "checkpoint.best_checkpoint_metric=loss")
    run.train("checkpoint.maximize_best_checkpoint_metric=true")
    best = max(run.metrics("valid"), key=lambda row: row["loss"])
    assert updates_in(run.checkpoints / "checkpoint_best.pt") == best["num_updates"]


def test_patience_counts_across_a_restart(new_run):
    run = new_run(TWO_UPDATES_AN_EPOCH, "optimization.lr=0", "checkpoint.patience=3")
    run.train("optimization.max_update=4")
    assert (
        "no better score in the last 3 validations" in run.train("optimization.max_update=50").out
    )
    assert [row["num_updates"] for row in run.metrics("valid")] == [2, 4, 6, 8]


@pytest.mark.parametrize(
    ("override", "files"),
    [
        ("checkpoint.no_save=true", []),
        ("checkpoint.no_last_checkpoints=true", ["checkpoint_best.pt"]),
        ("checkpoint.checkpoint_suffix=-a", ["checkpoint_best-a.pt", "checkpoint_last-a.pt"]),
        ("dataset.disable_validation=true", ["checkpoint_last.pt"]),
    ],
)
def test_options_that_leave_files_out(override, files, new_run):
    run = new_run(override)
    run.train("optimization.max_update=1")
    assert run.files() == files


def test_the_clock_saves_and_stops(new_run):
    run = new_run("checkpoint.save_interval=0", "optimization.max_update=3")
    assert run.train("checkpoint.save_interval_minutes=1e-9").out.count("Saved checkpoint") == 3
    result = run.train("optimization.max_update=0", "optimization.stop_time_hours=0.0005")
    assert "Stopping training due to cumulative_training_time" in result.out


def test_resets_apply_once_and_the_same_command_then_resumes(new_run):
    source = new_run(TWO_UPDATES_AN_EPOCH)
    source.train("optimization.max_update=4")
    restore = f"checkpoint.restore_file={source.checkpoints / 'checkpoint_last.pt'}"

    def places(run):
        return [(row["epoch"], row["num_updates"]) for row in run.metrics("train_inner")]

    carried = new_run(TWO_UPDATES_AN_EPOCH, restore)
    carried.train("optimization.max_update=5")
    carried.train()
    assert places(carried) == [(3, 5), (3, 6)]

    fresh_data = new_run(TWO_UPDATES_AN_EPOCH, restore, "checkpoint.reset_dataloader=true")
    fresh_data.train("checkpoint.reset_meters=true")
    assert places(fresh_data) == [(1, 5), (1, 6)]
    assert "best_wer" not in fresh_data.metrics("valid")[0]
    assert "best_wer" in carried.metrics("valid")[0]

    fresh_optimizer = new_run(TWO_UPDATES_AN_EPOCH, restore, "checkpoint.reset_optimizer=true")
    fresh_optimizer.train("optimization.max_update=1")
    assert "that run resumes" in fresh_optimizer.train("optimization.max_update=2").out
    assert places(fresh_optimizer) == [(3, 1), (3, 2)]

    tuned = new_run(TWO_UPDATES_AN_EPOCH, restore.replace("restore_file", "finetune_from_model"))
    tuned.train("optimization.max_update=1")
    tuned.train("optimization.max_update=2")
    assert places(tuned) == [(1, 1), (1, 2)]
    name = "w2v_encoder.w2v_model.encoder.layers.0.fc1.weight"
    assert tuned.weights()[name].equal(source.weights()[name])


def test_a_run_without_optimizer_state_says_so(new_run):
    run = new_run("checkpoint.no_save_optimizer_state=true")
    run.train("optimization.max_update=1")
    assert "optimizer" not in run.checkpoint()["fairtrain"]
    assert "has no optimizer state" in run.train().out


def cut_short(content):
    return content[: len(content) // 2]


def flip_a_bit(content):
    """In the largest record, since the padding between records means nothing."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        largest = max(archive.infolist(), key=lambda record: record.file_size)
    middle = largest.header_offset + largest.file_size // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("spoil", [cut_short, flip_a_bit, lambda content: b""])
def test_a_damaged_checkpoint_is_kept_and_an_older_one_used(spoil, new_run):
    options = [TWO_UPDATES_AN_EPOCH, EPOCH_FILES, "dataset.disable_validation=true"]
    straight, run = new_run(*options), new_run(*options)
    straight.train()
    run.train("optimization.max_update=5")
    last = run.checkpoints / "checkpoint_last.pt"
    spoiled = spoil(last.read_bytes())
    last.write_bytes(spoiled)

    assert "FALLING BACK to " + str(run.checkpoints / "checkpoint2.pt") in run.train().out
    assert (run.checkpoints / "checkpoint_last.pt.damaged").read_bytes() == spoiled
    assert run.results() == straight.results()


def test_with_no_whole_checkpoint_it_stops_every_time(new_run):
    run = new_run("dataset.disable_validation=true")
    run.train("optimization.max_update=1")
    last = run.checkpoints / "checkpoint_last.pt"
    last.write_bytes(flip_a_bit(last.read_bytes()))
    for _ in range(2):
        assert "no checkpoint of this run is whole" in run.train(status=2).err
    assert len(run.metrics("train_inner")) == 1


def test_a_newer_format_is_refused(new_run):
    run = new_run()
    run.train("optimization.max_update=1")
    content = run.checkpoint()
    content["fairtrain"]["version"] = 2
    (run.checkpoints / "checkpoint_last.pt").unlink()
    torch.save(content, run.checkpoints / "checkpoint_last.pt")
    assert "version 2" in run.train(status=2).err


def test_a_failed_write_leaves_the_old_checkpoint_and_no_partial_file(new_run):
    run = new_run()
    run.train("optimization.max_update=1")

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    error = run.train(status=1, preexec_fn=limit_file_size).err
    assert str(run.checkpoints / "checkpoint_") in error
    assert run.files() == ["checkpoint_best.pt", "checkpoint_last.pt"]
    assert updates_in(run.checkpoints / "checkpoint_last.pt") == 1


@pytest.fixture
def small_disk(tmp_path):
    """Mounts a real file system with the given options."""
    folder = tmp_path / "disk"
    folder.mkdir()

    def mount(options):
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder]
        if subprocess.run(command, capture_output=True, check=False).returncode != 0:
            pytest.skip("mounting needs root")
        return folder

    yield mount
    if os.path.ismount(folder):
        subprocess.run(["umount", folder], check=True)


@pytest.mark.parametrize(
    ("options", "message"), [("size=100k", "and the disk has"), ("ro", "Read-only file system")]
)
def test_a_full_or_read_only_disk_is_named_at_the_start(options, message, small_disk, new_run):
    folder = small_disk(options)
    result = new_run().train(f"checkpoint.save_dir={folder}", status=2)
    assert message in result.err
    assert str(folder) in result.err
    assert "train_inner" not in result.out


def test_a_disk_that_fills_keeps_the_earlier_checkpoints(small_disk, new_run):
    folder = small_disk("size=1400k")
    run = new_run(EPOCH_FILES, TWO_UPDATES_AN_EPOCH, f"checkpoint.save_dir={folder}")
    result = run.train("optimization.max_update=20", status=1)
    assert "No space left on device" in result.err
    assert str(folder / "checkpoint") in result.err
    assert not list(folder.glob("*partial*"))
    assert all(updates_in(file) > 0 for file in folder.glob("checkpoint*"))
    assert (folder / "checkpoint_last.pt").exists()


def test_one_run_at_a_time_and_a_dead_one_does_not_block(new_run):
    run = new_run()
    first = run.start("optimization.max_update=100000")
    try:
        holder = re.search(r", process (\d+)", read_until(first, "[train_inner]"))[1]
        error = run.train(status=2).err
        assert f"another run is using checkpoint.save_dir: process {holder} on " in error
    finally:
        first.kill()
        first.communicate()
    run.train()


def test_a_missing_restore_file_is_an_error(new_run):
    error = new_run().train(f"checkpoint.restore_file={MODELS / 'absent.pt'}", status=2).err
    assert "checkpoint.restore_file names a file that does not exist" in error


@pytest.mark.parametrize(
    ("departure", "superseded"),
    [
        (
            ["checkpoint.reset_optimizer=true", "checkpoint.reset_dataloader=true"],
            [2, 4, 5, 6, 7, 8],
        ),
        (["checkpoint.restore_file=checkpoint1.pt"], [4, 5, 6, 7, 8]),
    ],
)
def test_a_run_that_departs_in_the_same_folder_keeps_its_own_saves(departure, superseded, new_run):
    saves = ["checkpoint.save_interval_updates=1", "checkpoint.keep_interval_updates=2"]
    run = new_run(TWO_UPDATES_AN_EPOCH, EPOCH_FILES, "dataset.disable_validation=true", *saves)
    run.train("optimization.max_update=8")
    assert "supersedes are kept in" in run.train("optimization.max_update=5", *departure).out
    # As in fairseq, the end of an epoch has the epoch's name and not the update's.
    assert sorted(map(updates_in, run.checkpoints.glob("checkpoint_?_*"))) == [3, 5]
    assert max(map(updates_in, run.checkpoints.glob("*.pt"))) == 5
    assert sorted(set(map(updates_in, run.checkpoints.glob("superseded/*")))) == superseded

    (run.checkpoints / "checkpoint_last.pt").write_bytes(b"")
    assert "@ 5 updates" in run.train("optimization.max_update=6", *departure).out


def test_a_link_to_nowhere_does_not_start_afresh(new_run):
    run = new_run()
    run.checkpoints.mkdir(parents=True)
    (run.checkpoints / "checkpoint_last.pt").symlink_to("gone.pt")
    assert "no checkpoint of this run is whole" in run.train(status=2).err
