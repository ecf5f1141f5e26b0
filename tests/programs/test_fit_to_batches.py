"""optimization.fit_to_data under each kind of limit on a batch."""

import pytest
import soundfile
from preparing import noise, write
from running import run
from test_adapt import ADAPT, MODEL, choices


@pytest.mark.parametrize(
    ("limits", "updates"),
    [
        (["dataset.max_tokens=null", "dataset.batch_size=4"], "125"),
        (["dataset.max_tokens=null", "dataset.max_duration=60"], "105"),
        (["dataset.batch_size=1"], "500"),
        (["dataset.batch_size=64"], "209"),
    ],
)
def test_the_tightest_limit_sets_the_length(limits, updates, corpus, tmp_path):
    soundfile.write(corpus / "ten.wav", noise(10), 16000)
    # With labels for too few rows, the run ends before it trains.
    write(corpus / "train.tsv", ".\n" + "ten.wav\t160000\n" * 250)
    command = (*ADAPT, MODEL, f"task.data={corpus}", "optimization.max_epoch=2", *limits)
    _, chosen = choices(run("train", *command, cwd=tmp_path, status=2).text)
    assert chosen["optimization.max_update"] == updates
