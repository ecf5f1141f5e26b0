"""fairtrain-compare: its tables on real runs, and its page in a real browser."""

import csv
import json
import re
import shutil
import signal

import pytest
from browsing import chromium, opened
from running import DEADLINE_SECONDS, Run, read_metrics, read_until, run
from text_reference import linked_copy, recorded, run_recorded
from zipformer_runs import IcefallRun, tiny_flags

BY_LOSS = ["checkpoint.best_checkpoint_metric=loss", "dataset.validate_interval_updates=2"]
MARKUP = """<!--<script><img src=x onerror="document.title='ran'">&amp;{data}"""
CONTROLS = "\x1b[2J\x07\n\x9b\u202e"
SHOWN_CONTROLS = r"\x1b[2J\x07\n\u009b\u202e"


def tables(*arguments, **options):
    return json.loads(run("compare", *arguments, "--json", **options).out)["tables"]


def runs(*arguments, **options):
    (table,) = tables(*arguments, **options)
    return table["runs"]


def only(*arguments, **options):
    (row,) = runs(*arguments, **options)
    return row


def best_of(rows, metric, choose=min):
    row = choose(rows, key=lambda row: row[metric])
    return row[metric], row["num_updates"]


def valid(update, **scores):
    return {"split": "valid", "num_updates": update, **scores}


def inner(update, loss):
    return {"split": "train_inner", "num_updates": update, "loss": loss}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Two jobs, of which the later scores better. Each gets a TensorBoard folder of its own."""
    top = tmp_path_factory.mktemp("sweep")
    arguments = [word for word in Run(top).arguments(*BY_LOSS) if "hydra.run" not in str(word)]
    more = [f"hydra.sweep.dir={top / 'rates'}", f"common.tensorboard_logdir={top / 'board'}"]
    run("train", *arguments, *more, "-m", "optimization.lr=[1e-2],[1e-5]")
    return top / "rates"


@pytest.fixture
def edited(sweep, tmp_path):
    """Copies a real run, less its weights, with other records or options."""

    def make(name, records=None, **options):
        folder = tmp_path / "runs" / name
        shutil.copytree(sweep / "0", folder, ignore=shutil.ignore_patterns("*.pt"))
        if records is not None:
            lines = "".join(json.dumps(record) + "\n" for record in records)
            (folder / "checkpoints/metrics.jsonl").write_text(lines)
        config = folder / ".hydra/config.yaml"
        text = config.read_text()
        for key, value in options.items():
            line = re.search(rf"\n  {key}: .*", text).group()
            text = text.replace(line, f"\n  {key}: {json.dumps(value)}", 1)
        config.write_text(text)
        return folder

    return make


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page_of(browser, tmp_path):
    def open_page(*folders, **settings):
        run("compare", *folders, "--html", tmp_path / "page.html")
        return opened(browser, tmp_path / "page.html", **settings)

    return open_page


def test_a_sweep_is_ranked_as_it_ranked_itself(sweep):
    with open(sweep / "results.csv") as file:
        expected = [
            (int(row["rank"]), row["folder"], float(row["best_loss"]), int(row["num_updates"]))
            for row in csv.DictReader(file)
        ]
    found = [(r["rank"], f"{r['run']}/checkpoints", r["best"], r["at_update"]) for r in runs(sweep)]
    assert found == expected


def test_the_table_shows_only_the_options_that_matter(sweep):
    (fast, fast_at), (slow, slow_at) = (
        best_of(read_metrics(sweep / job / "checkpoints", "valid"), "loss") for job in "01"
    )
    result = run("compare", "rates/", cwd=sweep.parent)
    assert result.err == ""
    assert result.out.splitlines() == [
        "ctc loss on valid, lowest first",
        "rank  run      status    updates  best_loss  at_update  optimization.lr",
        f"1     rates/1  finished  6        {slow:<11.3f}{slow_at:<11}[1e-05]",
        f"2     rates/0  finished  6        {fast:<11.3f}{fast_at:<11}[0.01]",
    ]


def test_every_way_to_name_a_run_finds_it_once(sweep, tmp_path):
    assert only(sweep / "1/checkpoints") == only(sweep / "1")
    assert only(".", cwd=sweep / "1/checkpoints") == only(sweep / "1") | {"run": ".."}
    (tmp_path / "link").symlink_to(sweep)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert runs(sweep.parent, sweep / "0", sweep / "1/checkpoints", tmp_path) == runs(sweep)


def test_runs_of_flags_have_a_table_for_each_score(sweep, tmp_path):
    linked_copy(tmp_path)
    command = recorded("trajectories/transformer_shuffled")["command"]
    for name, rate in [("kept", 0), ("wrecked", 1)]:
        more = (f"--save-dir=exp/{name}", f"--lr={rate}", "--max-update=2")
        run_recorded(command, *more, cwd=tmp_path)
    IcefallRun(tmp_path / "exp/zipformer", tiny_flags()).train()
    # Their configs name their folders by absolute paths, which this outdates.
    moved = (tmp_path / "exp").rename(tmp_path / "moved")

    bleu, zipformer, ctc = tables("moved", sweep, cwd=tmp_path)
    assert (bleu["metric"], bleu["maximize"]) == ("bleu", True)
    kept, wrecked = bleu["runs"]
    assert (kept["run"], kept["options"]) == ("moved/kept", {"optimization.lr": [0]})
    assert kept["best"] == read_metrics(moved / "kept", "valid")[0]["bleu"] > wrecked["best"]
    (row,) = zipformer["runs"]
    assert row["best"] == best_of(read_metrics(moved / "zipformer", "valid"), "loss")[0]
    assert len(ctc["runs"]) == 2

    both = (moved / "zipformer", sweep / "0", "--metric", "wer")
    keys = {key for row in runs(*both) for key in row["options"]}
    assert "model._name" in keys
    assert "model.mask_prob" not in keys
    assert re.search(r"^model._name +\w+ +\w+$", run("compare", *both).out, re.MULTILINE)


def test_a_run_is_followed_from_its_start_to_its_resumed_end(new_run):
    training = new_run("dataset.disable_validation=true", "optimization.max_update=1")
    training.train()
    assert only(training.folder)["status"] == "finished"
    process = training.start("optimization.max_update=1000000")
    try:
        read_until(process, "[train_inner]")
        going = only(training.folder)
    finally:
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=DEADLINE_SECONDS)
    assert (going["status"], going["rank"], going["best"]) == ("running", None, None)
    stopped = only(training.folder)
    assert stopped["status"] == "stopped"

    end = stopped["updates"] + 2
    training.train(f"optimization.max_update={end}", "dataset.disable_validation=false")
    resumed = only(training.folder)
    assert (resumed["status"], resumed["updates"]) == ("finished", end)
    assert (resumed["best"], resumed["at_update"]) == best_of(training.metrics("valid"), "wer")


def test_a_run_that_gave_up_says_why(new_run):
    training = new_run("optimization.lr=1e30", "optimization.clip_norm=0")
    training.train(status=1)
    assert only(training.folder)["status"] == "diverged"
    training.train("dataset.valid_subset=absent", status=2)
    assert only(training.folder)["status"] == "failed"


def test_checkpoints_that_are_kept_apart_from_their_run(edited, tmp_path):
    apart = tmp_path / "runs/apart"
    records = [valid(1, loss=1, bleu=20), valid(2, loss=2, bleu=30, best_bleu=30)]
    folder = edited("own", records, save_dir=str(apart))
    (folder / "checkpoints").rename(apart)
    row = only(tmp_path)
    assert (row["run"], row["best"]) == (str(folder), 1)

    row = only(apart)
    assert (row["best"], row["status"]) == (30, "unknown")
    assert f"the options of {apart} are unknown" in run("compare", apart).err


def test_runs_without_a_score_come_last_and_say_why(edited, tmp_path):
    edited("1", [inner(1, None), valid(1, loss=None)])
    edited("2", [valid(1, loss=1), valid(2, loss=0.5, collapsed=1)])
    (edited("9") / "checkpoints/metrics.jsonl").unlink()
    edited("10", [])
    edited("11", [valid(1, loss=None), valid(2, loss=1, collapsed=1), valid(3, loss=7)])
    edited("12", [valid(1, loss=3), valid(2, loss=3), inner(3, None), valid(3, loss=None)])
    rows = runs(".", cwd=tmp_path / "runs")
    assert [(r["run"], r["rank"], r["status"], r["best"], r["at_update"]) for r in rows] == [
        ("12", 1, "diverged", 3, 1),
        ("11", 2, "finished", 7, 3),
        ("1", None, "diverged", None, None),
        ("2", None, "collapsed", None, None),
        ("9", None, "finished", None, None),
        ("10", None, "finished", None, None),
    ]


def test_a_collapse_that_only_the_log_records(edited):
    folder = edited("old", [valid(4, loss=1), valid(40, loss=2)])
    with open(folder / "hydra_train.log", "a") as log:
        log.write("[now][fairtrain][WARNING] - the model of update 4 is not ranked, since\n")
    assert only(folder)["best"] == 2


def test_a_torn_last_line_is_expected_and_other_damage_is_reported(edited):
    folder = edited("torn", [valid(1, loss=5)])
    file = folder / "checkpoints/metrics.jsonl"
    file.write_text(file.read_text() + '{"split": "valid", "num_updates": 2, "loss": 1')
    assert (only(folder)["best"], run("compare", folder).err) == (5, "")
    file.write_text(f"{file.read_text()}\n[]\n{json.dumps(valid(3.0, loss=4))}\n")
    assert only(folder)["best"] == 4
    assert f"left out the damaged line {file}:2, and 1 more" in run("compare", folder).err


def test_a_damaged_config_costs_only_its_options(edited, tmp_path):
    edited("whole", [valid(1, loss=2)])
    (edited("cut", [valid(1, loss=1)]) / ".hydra/config.yaml").write_text("common: [")
    arguments = (tmp_path, "--metric", "loss")
    assert [(row["best"], row["options"]) for row in runs(*arguments)] == [(1, {}), (2, {})]
    assert "cut/.hydra/config.yaml are left out: not valid YAML" in run("compare", *arguments).err


def test_two_spellings_of_a_path_do_not_differ(edited):
    first, second = edited("a", data="corpus"), edited("b", data="./corpus/")
    assert runs(first, second)[0]["options"] == {}
    other = edited("c", data="\\${x}")
    assert runs(first, other)[1]["options"] == {"task.data": "${x}"}


def test_another_score_can_be_chosen(edited):
    records = [valid(1, loss=1, accuracy=10, f1=5), valid(2, loss=2, accuracy=20, f1=6)]
    folder = edited("a", [*records, valid(2, loss=9) | {"split": "test"}])
    assert only(folder, "--metric", "accuracy")["best"] == 20
    assert only(folder, "--metric", "f1")["best"] == 5
    assert only(folder, "--metric", "f1", "--maximize")["best"] == 6
    assert only(folder, "--subset", "test")["best"] == 9
    first = edited("b", read_metrics(folder / "checkpoints"), valid_subset="test,valid")
    assert only(first)["best"] == 9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "runs is required"),
        (["runs", "absent"], "No such file or directory\n  at: absent"),
        (["empty"], "found no run"),
        (["runs/a/hydra_train.log"], "this is a file, not a folder"),
        (["foreign"], "no line is a JSON object with a 'split' and a numeric 'num_updates'"),
        (["runs", "--metric", "wre"], "no run has a validation with the metric 'wre'"),
        (["runs", "--subset", "dev"], "no run has a validation with the subset 'dev'"),
        (["runs", "--html", "empty"], "this is not a regular file"),
        (["runs", "--html", "absent/page.html"], "its folder does not exist"),
    ],
)
def test_bad_input_is_refused(edited, tmp_path, arguments, message):
    edited("a")
    for name in ("empty", "foreign"):
        (tmp_path / name).mkdir()
    (tmp_path / "foreign/metrics.jsonl").write_text('{"step": 1}\n{"step": 2}\n')
    result = run("compare", *arguments, status=2, cwd=tmp_path)
    assert message in result.err
    assert result.out == ""


def test_control_characters_do_not_reach_the_terminal(edited, tmp_path):
    edited(f"a{CONTROLS}", labels=CONTROLS, best_checkpoint_metric=CONTROLS)
    edited("not UTF-8 \udce9", best_checkpoint_metric=CONTROLS)
    for form in ([], ["--json"]):
        assert run("compare", tmp_path, *form).text.replace("\n", "").isprintable()
    assert run("compare", tmp_path).out.count(SHOWN_CONTROLS) == 4
    assert runs(tmp_path)[0]["options"] == {"task.labels": CONTROLS}


def test_columns_line_up_after_wide_characters(edited, tmp_path):
    edited("abcdef")
    edited("한국어")
    latin, korean = run("compare", ".", cwd=tmp_path / "runs").out.splitlines()[2:]
    assert korean[1:] == latin[1:].replace("abcdef", "한국어")


def chart(page, metric, split):
    return page.get_by_role("img", name=f"{metric} on {split}, by update", exact=True)


def points_of(line):
    return [tuple(map(float, pair.split(","))) for pair in line.get_attribute("d")[1:].split("L")]


def test_the_page_draws_what_the_runs_logged(sweep, page_of):
    losses = [row["loss"] for row in read_metrics(sweep / "1/checkpoints", "train_inner")]
    with page_of(sweep) as page:
        first_row = page.locator("tbody tr").first.locator("td").all_inner_texts()
        assert first_row[1:4] + first_row[-1:] == ["1", "rates/1", "finished", "[1e-05]"]
        assert chart(page, "loss", "valid").locator(".best").count() == 2

        page.get_by_label("Show rates/0").uncheck()
        plot = chart(page, "loss", "train")
        points = points_of(plot.locator(".line"))
        heights = [y for _, y in points]
        scale = (heights[-1] - heights[0]) / (losses[-1] - losses[0])
        assert scale < 0
        expected = [heights[0] + scale * (loss - losses[0]) for loss in losses]
        assert heights == pytest.approx(expected, abs=0.5)  # Pixels.

        plot.hover(position=dict(zip("xy", points[2], strict=True)))
        tooltip = page.locator("#tooltip").inner_text().split()
        assert tooltip == ["update", "3", "rates/1", f"{losses[2]:.5g}", "optimization.lr=[1e-05]"]

        page.locator("figure", has=plot).get_by_role("button").click()
        assert points_of(plot.locator(".line")) != points
        page.get_by_text("More of training").click()
        chart(page, "lr", "train").locator(".line").wait_for(state="attached")
        page.get_by_label("Show all runs").check()
        assert plot.locator(".line").count() == 2
        page.get_by_label("Show all runs").uncheck()
        assert page.locator(".plot .run").count() == 0


def test_a_users_text_stays_text(edited, page_of, tmp_path):
    text = f"</script>{MARKUP}"
    records = [{"split": text, "num_updates": 1, text: 1, f"{text}2": 2}]
    same = {"best_checkpoint_metric": text, "valid_subset": text}
    edited(text, records, labels=text + CONTROLS, **same)
    edited("plain \udce9", records, **same)
    with page_of(tmp_path / "runs") as page:
        cells = page.locator("td").all_text_contents()
        assert {text, text + SHOWN_CONTROLS, r"plain \xe9"} <= set(cells)
        assert page.locator("h1").text_content() == f"{text} on {text}, lowest first"
        assert page.locator("figcaption b").all_text_contents() == [text, f"{text}2"]
        page.locator(".plot").first.hover()
        assert text in page.locator("#tooltip span").all_text_contents()
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
        assert page.title() == "fairtrain runs"


def test_values_that_are_not_finite_break_the_line(edited, page_of):
    gap = edited("gap", [inner(u, None if u == 3 else u) for u in range(1, 6)])
    void = edited("void", [inner(1, None), valid(1, loss=None)])
    with page_of(gap, void, edited("new", [])) as page:
        plot = chart(page, "loss", "train")
        assert (plot.locator(".line").count(), plot.locator(".fault").count()) == (2, 2)
        assert chart(page, "loss", "valid").locator(".fault").count() == 1


def test_a_long_run_makes_a_small_page_that_keeps_its_spikes(sweep, edited, page_of, tmp_path):
    real = read_metrics(sweep / "0/checkpoints", "train_inner")[0]
    losses = {54_321: 500, 70_001: None}
    records = (real | inner(u, losses.get(u, 2 + u % 7 / 7)) for u in range(1, 100_001))
    with page_of(edited("long", records)) as page:
        assert (tmp_path / "page.html").stat().st_size < 150_000
        plot = chart(page, "loss", "train")
        peak = min(points_of(plot.locator(".band")), key=lambda point: point[1])
        plot.hover(position={"x": peak[0], "y": 100})
        assert "update 54400" in page.locator("#tooltip").inner_text()
        assert plot.locator(".fault").count() == 1


def luminance(color):
    """As WCAG defines it, of a colour like rgb(1, 2, 3)."""
    channels = [int(number) / 255 for number in re.findall(r"\d+", color)]
    r, g, b = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * r + 0.7152 * g + 0.0722 * b


def contrast(*colors):
    darker, lighter = sorted(map(luminance, colors))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1400), ("dark", 400)])
def test_twenty_runs_can_be_told_apart(edited, page_of, tmp_path, scheme, width):
    for seed in range(20):
        edited(f"seed{seed}", seed=seed)
    settings = {"color_scheme": scheme, "viewport": {"width": width, "height": 900}}
    with page_of(tmp_path / "runs", **settings) as page:

        def styles(selector, name):
            script = "(nodes, name) => nodes.map(node => getComputedStyle(node)[name])"
            return page.eval_on_selector_all(f"figure:first-child{selector}", script, name)

        ground = styles("", "backgroundColor")[0]
        assert (luminance(ground) > 0.5) == (scheme == "light")
        strokes, dashes = (styles(" .line", name)[:20] for name in ("stroke", "strokeDasharray"))
        assert len(set(zip(strokes, dashes, strict=True))) == 20
        # WCAG's limits for graphics and for text.
        assert min(contrast(stroke, ground) for stroke in strokes) >= 3
        assert contrast(styles(" text", "fill")[0], ground) >= 4.5
        assert page.evaluate("document.documentElement.scrollWidth") <= width

        page.locator("tbody tr").nth(4).hover()
        assert styles(" .run", "opacity")[:20].count("1") == 1
