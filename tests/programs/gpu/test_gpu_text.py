"""The text models on the tuned path give what fairseq, and fairtrain's reference on a CPU, give."""

import pytest
from comparing import assert_logs_alike
from devices import CPU, PLAIN, PRECISIONS, TUNED
from test_text_parity import assert_prints_as_fairseq, follow_fairseq
from text_reference import TEXT, TextRun, names_in, recorded, run_recorded


def test_the_fairseq_trajectories_in_fp32(device, tmp_path):
    for name in device.choose(cpu=["transformer_resume"], gpu=names_in("trajectories")):
        output = follow_fairseq(name, tmp_path / name, *device.overrides, *TUNED)
        device.assert_ran_here(output, TUNED)


@pytest.mark.parametrize("recipe", ["bart", "roberta"])
def test_16_bits_follow_the_cpus_reference(recipe, device, tmp_path):
    options = [f"model.{name}dropout=0" for name in ("", "attention_", "activation_")]
    options += [
        "optimization.max_update=2",
        "optimization.update_freq=2",
        "common.fp16_init_scale=1",
    ]
    expected = TextRun(tmp_path / "cpu", recipe, *options, *PLAIN)
    CPU.train(expected)
    for precision, bits in [("fp16", 11), ("bf16", 8)]:
        run = TextRun(tmp_path / precision, recipe, *options, *TUNED, *PRECISIONS[precision])
        device.train(run)
        # Twenty roundings: about one for each layer that a number passes.
        assert_logs_alike(run, expected, 20 * 2**-bits)


@pytest.mark.parametrize("name", ["no_repeat", "prefix", "bart"])
def test_generation_prints_fairseqs_lines(name, device):
    command = recorded(f"generate/{name}")["command"]
    result = run_recorded(command.replace(" --cpu", device.choose(cpu=" --cpu", gpu="")), cwd=TEXT)
    assert "using the CPU" not in result.err
    assert_prints_as_fairseq(result.out, name)
