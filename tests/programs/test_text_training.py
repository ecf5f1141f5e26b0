"""Training on text: what the recorded runs and the conformance suite leave out."""

import json
import re
import shutil

import pytest
from running import WORLD, read_metrics, run
from text_reference import GPT2, TEXT, TextRun, answers, recorded, run_recorded

CORPUS = TEXT / "corpus"


@pytest.fixture
def text_run(tmp_path):
    return lambda recipe, *overrides: TextRun(tmp_path / "run", recipe, *overrides)


def sizes_of(command):
    """The flags of a recorded command that make its model tiny."""
    return " ".join(re.findall(r"--(?:\w+coder|max-\w+-positions)[\w-]* \d+", command))


def test_the_bart_recipe_runs_with_only_the_programs_name_changed(tmp_path):
    command = f"""fairseq-train {CORPUS}/summaries-bin
        --restore-file {TEXT}/checkpoints/bart_legacy.pt
        --max-tokens 2048 --task translation --source-lang source --target-lang target
        --truncate-source --layernorm-embedding --share-all-embeddings
        --share-decoder-input-output-embed --reset-optimizer --reset-dataloader --reset-meters
        --required-batch-size-multiple 1 --arch bart_large --criterion label_smoothed_cross_entropy
        --label-smoothing 0.1 --dropout 0.1 --attention-dropout 0.1 --weight-decay 0.01
        --optimizer adam --adam-betas "(0.9, 0.999)" --adam-eps 1e-08 --clip-norm 0.1
        --lr-scheduler polynomial_decay --lr 3e-05 --total-num-update 20000 --warmup-updates 500
        --fp16 --update-freq 4 --skip-invalid-size-inputs-valid-test --find-unused-parameters
        {sizes_of(recorded("checkpoints/commands")["bart"])}"""
    run_recorded(command, "--max-update=2", cwd=tmp_path)
    # The same command resumes, and does not reset its own run.
    assert "@ 2 updates" in run_recorded(command, "--max-update=3", cwd=tmp_path).out


def test_the_wmt_recipe_learns_on_four_gossiping_ranks(tmp_path):
    command = f"""fairseq-train {CORPUS}/joined-bin --max-tokens 40 --ddp-backend no_c10d
        --dist_avg gossip --update-freq 2 --arch transformer_vaswani_wmt_en_de_big
        --share-all-embeddings --optimizer adam --adam-betas '(0.9, 0.98)'
        --lr-scheduler inverse_sqrt --warmup-init-lr 1e-07 --warmup-updates 10 --lr 0.01
        --min-lr 1e-09 --clip-norm 0.0 --dropout 0.1 --weight-decay 0.0
        --criterion label_smoothed_cross_entropy --label-smoothing 0.1 --log-format simple
        {sizes_of(recorded("checkpoints/commands")["transformer_postln"])}"""
    run_recorded(command, "--distributed-world-size=4", "--max-epoch=8", cwd=tmp_path)
    losses = [row["nll_loss"] for row in read_metrics(tmp_path / "checkpoints", "valid")]
    assert losses[-1] < 0.8 * losses[0]


def test_bleu_is_the_same_on_two_ranks(tmp_path):
    command = recorded("trajectories/transformer_shuffled")["command"]
    command = command.replace("corpus/", f"{CORPUS}/").replace(
        "checkpoints/", f"{TEXT}/checkpoints/"
    )
    scores = []
    for ranks in (1, 2):
        more = ("--lr=0", "--max-update=1", "--batch-size-valid=4", f"--save-dir={ranks}")
        run_recorded(command, *more, f"{WORLD}={ranks}", cwd=tmp_path)
        scores.append(read_metrics(tmp_path / str(ranks), "valid")[0]["bleu"])
    assert scores[0] == scores[1] > 0


def test_fairseqs_own_roberta_configs_are_accepted(fairseq_examples, tmp_path):
    files = sorted(fairseq_examples.glob("roberta/config/*/*.yaml"))
    assert len(files) > 5
    for file in files:
        config = ("--config-dir", file.parent, "--config-name", file.name, "task.data=/no/data")
        errors = run(
            "train",
            *config,
            "checkpoint.restore_file=x",
            f"{WORLD}=1",
            "hydra.run.dir=run",
            cwd=tmp_path,
            status=2,
        ).err
        assert "the data's folder does not exist" in errors, file


def test_folders_alternate_by_epoch_and_numbered_subsets_join(text_run, tmp_path):
    first, second = (shutil.copytree(CORPUS / "joined-bin", tmp_path / name) for name in "ab")
    for file in first.glob("valid.*"):
        shutil.copy(file, first / file.name.replace("valid", "train1"))
        shutil.move(second / file.name, second / file.name.replace("valid", "train"))
    limits = ("optimization.max_update=0", "optimization.max_epoch=3", "dataset.batch_size=1000")
    trained = text_run("transformer", f"task.data={first}:{second}", *limits)
    trained.train("task.upsample_primary=2")
    assert [row["bsz"] for row in trained.metrics("train")] == [620, 20, 620]


def test_a_regression_learns_its_numbers(text_run, tmp_path):
    data = shutil.copytree(
        CORPUS / "pairs-bin", tmp_path / "data", ignore=shutil.ignore_patterns("label", "input1")
    )
    (data / "label").mkdir()
    texts = {
        split: (CORPUS / f"pairs/{split}.input0").read_text().splitlines()
        for split in ("train", "valid")
    }
    for split, lines in texts.items():
        (data / f"label/{split}.label").write_text(
            "".join(f"{line.startswith('Ma') * 3.0}\r\n" for line in lines)
        )
    options = (
        "criterion.regression_target=true",
        "task.num_classes=1",
        "optimization.max_update=150",
    )
    trained = text_run(
        "classifier",
        f"task.data={data}",
        *options,
        "model.encoder_layerdrop=0",
        "dataset.validate_interval=100",
        "checkpoint.save_interval=100",
    )
    trained.train()
    ours = answers(trained.checkpoints / "checkpoint_last.pt", texts["train"], tmp_path, *GPT2)
    assert [float(answer["text"]) > 1.5 for answer in ours] == [
        line.startswith("Ma") for line in texts["train"]
    ]
    (data / "label/valid.label").write_text("0.5\n1,5\n")
    assert "valid.label:2" in trained.train(status=2).err


def test_a_new_head_starts_at_random_on_a_pretrained_encoder(tmp_path):
    command = recorded("checkpoints/commands")["roberta_classifier"].replace(
        "roberta.pt", "roberta_classifier.pt"
    )
    command = command.replace("corpus/", f"{CORPUS}/").replace(
        "checkpoints/", f"{TEXT}/checkpoints/"
    )
    assert (
        "starts at random"
        in run_recorded(command, "--num-classes=5", "--max-update=1", cwd=tmp_path).out
    )
    facts = json.loads(run("checkpoint", "info", "--json", tmp_path / "run/checkpoint_last.pt").out)
    assert (facts["model"], facts["outputs"]) == ("roberta_base", 5)


def test_damaged_data_is_named_before_training(text_run, tmp_path):
    data = shutil.copytree(CORPUS / "joined-bin", tmp_path / "data")
    trained, ids = text_run("transformer", f"task.data={data}"), data / "train.xx-yy.yy.bin"
    whole = ids.read_bytes()
    ids.write_bytes(whole[:-2])
    assert re.search("cut short.*train.xx-yy.yy.bin", trained.train(status=2).err, re.DOTALL)
    ids.write_bytes(whole[:-2] + b"\x50\x00")
    assert re.search("id 80 is outside.*line 300", trained.train(status=2).err, re.DOTALL)


@pytest.mark.parametrize(
    ("recipe", "overrides", "message"),
    [
        ("transformer", [f"task.data={CORPUS}/separate-bin"], "--joined-dictionary"),
        ("transformer", ["model.encoder.attention_heads=5"], "no multiple of its 5 heads"),
        ("transformer", ["model.adaptive_input=true"], "lacks fairseq's model.adaptive_input"),
        ("transformer", ["task.eval_bleu_args='{\"beem\": 2}'"], "eval_bleu_args is wrong.*beem"),
        ("transformer", ["criterion._name=ctc", "~criterion.label_smoothing"], "classify frames"),
        (
            "bart",
            [f"checkpoint.finetune_from_model={TEXT}/checkpoints/bart.pt"],
            "do not fit this model",
        ),
        (
            "bart",
            ["task.max_target_positions=6", "dataset.skip_invalid_size_inputs_valid_test=false"],
            "of 'valid' are too long",
        ),
        ("bart", ["checkpoint.best_checkpoint_metric=bleu"], "add --eval-bleu"),
        ("roberta", ["task.mask_whole_words=true"], "lacks fairseq's task.mask_whole_words"),
        ("roberta", ["criterion=sentence_prediction"], "needs labelled sentences"),
        ("classifier", ["task.num_classes=2"], "--num-classes 3"),
        ("classifier", ["criterion=masked_lm"], "criterion._name=sentence_prediction"),
    ],
)
def test_a_mistake_is_named(text_run, recipe, overrides, message):
    assert re.search(message, text_run(recipe, *overrides).train(status=2).err, re.DOTALL)


def test_flags_that_speech_and_text_share_keep_their_meaning_in_speech(new_run):
    text = new_run().train("--mask-prob", 0.25, "--max-positions", 100000, "--cfg", "job").out
    assert re.search(r"^model:\n(  .*\n)*  mask_prob: 0.25\n", text, re.MULTILINE)
    assert re.search(r"^model:\n(  .*\n)*  max_positions: 100000\n", text, re.MULTILINE)


def test_flags_that_fairseq_train_ignores_are_taken(text_run):
    ignored = ("--scoring", "sacrebleu", "--tokenizer", "moses", "--left-pad-source", "False")
    assert "'scoring'" in text_run("transformer").train(*ignored, "--max-update", 1).out
