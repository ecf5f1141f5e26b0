"""Loading plug-ins. test_install.py builds one, and test_conformance.py trains tests/toy."""

import re
import shutil

import pytest
import torch
from launching import free_port, one_machine_of, starter, train
from running import BIN, Run, Toy, run

LIBRARY = BIN.parent / "tests/toy/libtoy.so"


class UnnamedToy(Toy):
    plugin_flags = ()


@pytest.fixture
def folder(tmp_path):
    """A plug-in's project, built."""
    (tmp_path / "mine/build").mkdir(parents=True)
    shutil.copy(LIBRARY, tmp_path / "mine/build")
    return tmp_path / "mine"


def test_a_config_names_it_and_a_checkpoint_never_does(folder, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"defaults: [toy, _self_]\ncommon:\n  user_dir: {folder}\n")
    training = UnnamedToy(tmp_path / "run")
    arguments = training.arguments()
    arguments[3] = "mine"
    output = run("train", "--config-path", tmp_path, *arguments).out
    assert "no effect" not in output
    model = training.checkpoints / "checkpoint_last.pt"
    assert torch.load(model, weights_only=True)["fairtrain"]["config"]["common"]["user_dir"] == str(
        folder
    )
    assert "name the plug-in with --user-dir" in run("transcribe", model, "a.wav", status=2).err
    assert "fairtrain has no task" in training.train(status=2).err
    assert (
        "fairtrain has no task"
        in UnnamedToy(tmp_path / "other").train(f"checkpoint.restore_file={model}", status=2).err
    )


def test_its_options_have_help(folder):
    assert "reverser" in run("train", "--user-dir", folder, "--help", "model._name").out
    assert "reverser" not in run("train", "--help", "model._name").out


def test_one_for_another_version_is_refused_before_it_is_loaded(folder, tmp_path):
    version = run("train", "--version").out.split()[-1]
    other = re.sub(r"\d", "9", version)
    library = folder / "build/libtoy.so"
    # Without the start of its header no loader would take it.
    library.write_bytes(
        library.read_bytes()[4:].replace(
            f"fairtrain {version}".encode(), f"fairtrain {other}".encode()
        )
    )
    error = UnnamedToy(tmp_path / "run").train(f"common.user_dir={folder}", status=2).err
    assert f"the plug-in 'libtoy.so' was built for fairtrain {other} " in error
    assert f"this is fairtrain {version} " in error


def test_two_with_the_same_names_are_refused(folder, tmp_path):
    shutil.copy(LIBRARY, folder / "libtwin.so")
    error = UnnamedToy(tmp_path / "run").train(f"common.user_dir={folder}", status=2).err
    assert "is registered twice" in error and "libtwin.so" in error


def test_a_folder_of_python_has_no_effect_and_an_unbuilt_one_is_an_error(tmp_path):
    (tmp_path / "__init__.py").write_text("raise SystemExit\n")
    shutil.copy(BIN.parent / "tests/libfork_server.so", tmp_path / "compiled_module.so")
    training = Run(tmp_path / "run", f"common.user_dir={tmp_path}", "optimization.max_update=1")
    assert re.search(r"common.user_dir=.* has no effect in fairtrain", training.train().out)
    (tmp_path / "CMakeLists.txt").write_text("fairtrain_add_plugin(mine mine.cc)\n")
    assert "this plug-in has not been built" in training.train(status=2).err


def test_ranks_must_have_the_same_plug_ins(folder, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with starter(tmp_path) as start:
        ranks = [
            start(train(Run(tmp_path / "run"), *one_machine_of(2, rank, address), *own))
            for rank, own in enumerate([[f"common.user_dir={folder}"], []])
        ]
        errors = [rank.error(status=2) for rank in ranks]
    assert "plug-ins" in errors[0] and "libtoy.so" in errors[0]
