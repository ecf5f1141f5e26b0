"""fairtrain-units, against torchaudio, scikit-learn, librosa and transformers."""

import re

import numpy as np
import pytest
import soundfile
import torch
from running import CORPUS, MODELS, ROOT, load_checkpoint, run


def waveforms(folder, subset="train"):
    root, *rows = (folder / f"{subset}.tsv").read_text().splitlines()
    return [soundfile.read(folder / root / row.split("\t")[0], dtype="float32")[0] for row in rows]


def kaldi_features(waveform):
    from torchaudio.compliance.kaldi import mfcc
    from torchaudio.functional import compute_deltas

    cepstra = mfcc(torch.from_numpy(waveform)[None], use_energy=False).T
    slopes = compute_deltas(cepstra)
    return torch.cat([cepstra, slopes, compute_deltas(slopes)]).T


def assert_labelled(features, folder, printed, name="km"):
    """Labels and error follow from these features. Returns the error."""
    lines = (folder / f"train.{name}").read_text().splitlines()
    assert [len(line.split()) for line in lines] == [len(frames) for frames in features]
    centroids = load_checkpoint(folder / f"{name}.centroids.pt")["centroids"]
    distances = torch.cdist(torch.cat(features).double(), centroids.double()).square()
    labels = torch.tensor([int(unit) for line in lines for unit in line.split()])
    # A frame between two centroids may go either way by rounding.
    assert (labels != distances.argmin(1)).sum() <= len(labels) / 1000
    error = float(re.search(rf"train.{name}: .* error (\S+)", printed)[1])
    assert error == pytest.approx(float(distances.min(1).values.mean()), rel=1e-3)
    return error


def test_mfccs_are_kaldis_and_the_clusters_as_good_as_scikit_learns(tmp_path):
    from sklearn.cluster import KMeans, MiniBatchKMeans

    printed = run("units", ROOT / "sample", "--out", tmp_path).out
    features = [kaldi_features(waveform) for waveform in waveforms(ROOT / "sample")]
    ours = assert_labelled(features, tmp_path, printed)
    points = torch.cat(features).numpy()
    mini = MiniBatchKMeans(100, batch_size=10000, n_init=3, reassignment_ratio=0, random_state=0)
    errors = [
        -model.fit(points).score(points) / len(points)
        for model in (mini, KMeans(100, random_state=0))
    ]
    print(f"ours {ours}, scikit-learn's mini-batch and full k-means {errors}")
    # Two seeds of one method differ by about 1%.
    assert ours < 1.02 * min(errors)


def test_silence_is_cut_as_librosa_cuts_it(corpus):
    import librosa

    random = np.random.default_rng(0)
    files = sorted((corpus / "audio").iterdir())
    for file in files[1:]:
        speech = soundfile.read(file)[0]
        pauses = [random.normal(0, 10 ** random.uniform(-4, -2), n) for n in (3000, 5000, 777)]
        parts = [pauses[0], speech[:5000], pauses[1], speech[5000:], pauses[2]]
        soundfile.write(file, np.concatenate(parts), 16000)
    soundfile.write(files[0], np.zeros(4096), 16000)

    printed = run("units", corpus, "--del-silence", "--overwrite", "--clusters", 20).out
    whole = waveforms(corpus)
    kept = [np.concatenate([y[a:b] for a, b in librosa.effects.split(y, top_db=30)]) for y in whole]
    assert sum(map(len, kept)) < 0.9 * sum(map(len, whole))
    assert_labelled([kaldi_features(waveform) for waveform in kept], corpus, printed)

    recipe = ("--config-dir", MODELS, "--config-name", "hubert", f"hydra.run.dir={corpus / 'run'}")
    overrides = printed.split("train with: ")[1].replace("'", "").split()
    assert overrides[-2:] == ["model.label_rate=100", "task.del_silence=true"]
    assert "--del-silence" in run("train", *recipe, *overrides[:-1], status=2).err
    assert "skipped" not in run("train", *recipe, *overrides, "optimization.max_update=3").text


@pytest.mark.parametrize(("model", "layer"), [("hubert", 2), ("wav2vec2_large", 1), ("hubert", 0)])
def test_a_layers_features_are_transformers(model, layer, tmp_path):
    from transformers import AutoModel

    model = MODELS / f"{model}.pt"
    run("checkpoint", "export", model, "--format", "huggingface", "--out", tmp_path / "model")
    options = ("--model", model, "--layer", layer, "--clusters", 12, "--name", "deep")
    printed = run("units", CORPUS, "--out", tmp_path, *options).out
    assert printed.endswith("'task.labels=[deep]' model.label_rate=50\n")

    theirs, features = AutoModel.from_pretrained(tmp_path / "model"), []
    for waveform in map(torch.from_numpy, waveforms(CORPUS)):
        if theirs.config.do_stable_layer_norm:
            waveform = torch.nn.functional.layer_norm(waveform, waveform.shape)
        with torch.no_grad():
            features.append(
                theirs(waveform[None], output_hidden_states=True).hidden_states[layer][0]
            )
    assert_labelled(features, tmp_path, printed, "deep")


def test_earlier_labels_are_kept_or_all_replaced(corpus):
    before = (corpus / "train.km").read_text()
    assert "--overwrite" in run("units", corpus, status=2).err
    assert (
        "cannot make 9000" in run("units", corpus, "--overwrite", "--clusters", 9000, status=2).err
    )
    assert (corpus / "train.km").read_text() == before
    assert not list(corpus.glob(".*"))

    run("units", corpus, "--overwrite", "--clusters", 8, "--sample-gb", 1e-4)
    valid = (corpus / "valid.km").read_text()
    run("units", corpus, "--overwrite", "--clusters", 8, "--sample-gb", 1e-4, "--subset", "train")
    assert not (corpus / "valid.km").exists()
    run("units", corpus, "--centroids", corpus / "km.centroids.pt", "--subset", "valid")
    assert (corpus / "valid.km").read_text() == valid
    assert (corpus / "train.km").exists()


def test_bad_audio_stops_it_or_gets_an_empty_line(corpus):
    rows = [row.split("\t")[0] for row in (corpus / "train.tsv").read_text().splitlines()[1:]]
    (corpus / "audio" / rows[1]).write_text("not audio")
    soundfile.write(corpus / "audio" / rows[2], np.zeros(100), 16000)
    arguments = (corpus, "--name", "few", "--clusters", 4)
    assert "--skip-unreadable" in run("units", *arguments, status=2).err
    run("units", *arguments, "--skip-unreadable")
    lines = (corpus / "train.few").read_text().splitlines()
    assert [bool(line) for line in lines] == [True, False, False] + [True] * 21


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--layer", 2], "--model and --layer go together"),
        (["--model", MODELS / "hubert.pt", "--layer", 4], "from 1 to 3"),
        (["--clusters", 1], "from 2 to"),
        (["--name", "ltr"], "--name cannot be 'ltr'"),
        (["--fit", "dev"], "train, valid"),
        (["--centroids", MODELS / "hubert.pt"], "holds no centroids"),
    ],
)
def test_what_is_refused(arguments, message, tmp_path):
    assert message in run("units", CORPUS, "--out", tmp_path, *arguments, status=2).err
    assert list(tmp_path.iterdir()) == []
