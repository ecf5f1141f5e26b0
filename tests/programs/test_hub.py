"""hf://ORG/NAME, against a hub on loopback that can be made to fail."""

import errno
import hashlib
import json
import os
import shutil
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
from launching import compile_library, eventually
from running import DEADLINE_SECONDS, command, run
from tiny_transformers import VALID, save_model

NAME = "acme/tiny"
ADDRESS = f"hf://{NAME}"
WEIGHTS = "model.safetensors"
TOKEN = "hf_madeUpForThisTest"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, headers=(), length=0):
        self.send_response(status)
        for name, value in {"Content-Length": length, **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def do_GET(self):
        hub, name = self.server, self.path.rsplit("/", 1)[1]
        hub.requests.append((self.command, name, self.headers))
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            return self.reply(401)
        if hub.refusals.get(name):
            return self.reply(*hub.refusals[name].pop(0))
        if self.path.startswith("/acme/old-name/"):
            return self.reply(307, {"Location": self.path.replace("acme/old-name", NAME)})
        if not self.path.startswith((f"/{NAME}/resolve/main/", f"/{NAME}/resolve/{hub.commit}/")):
            return self.reply(404)
        if name not in hub.files:
            return self.reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": hub.commit})
        content = hub.files[name]
        etag = f'"{hashlib.sha256(content).hexdigest()}"'
        headers = {"X-Repo-Commit": hub.commit, "ETag": etag, **hub.headers}
        if hub.storage and name == WEIGHTS:
            linked = {"X-Linked-Etag": etag, "X-Linked-Size": len(content), "ETag": '"pointer"'}
            return self.reply(302, {**headers, **linked, "Location": hub.storage.url + self.path})
        if self.command == "HEAD":
            return self.reply(200, headers, len(content))
        self.send_content(content, hub.faults.pop(0) if hub.faults and name == WEIGHTS else None)

    def do_HEAD(self):
        self.do_GET()

    def send_content(self, content, fault):
        if isinstance(fault, int):
            self.reply(fault, length=4)
            self.wfile.write(b"busy")
            return
        start = 0 if fault == "no range" else int(self.headers.get("Range", "bytes=0-")[6:-1])
        span = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"}
        self.reply(206 if start else 200, span if start else {}, len(content) - start)
        if fault == "wrong byte":
            content = content[:-1] + bytes([content[-1] ^ 1])
        if fault == "wait":
            self.server.released.wait(DEADLINE_SECONDS)
        self.wfile.write(content[start : start + 1000 if fault in ("cut", "stall") else None])
        if fault == "stall":
            self.server.released.wait(DEADLINE_SECONDS)


class Hub(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {file.name: file.read_bytes() for file in folder.iterdir()}
        self.files |= {"README.md": b"# Tiny", "pytorch_model.bin": b"not needed"}
        self.commit = "a" * 40
        self.requests, self.faults, self.headers = [], [], {}
        self.refusals = {}  # By file name, the next replies: (status, headers).
        self.token = self.storage = None
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

    def downloads(self):
        return [name for method, name, _ in self.requests if method == "GET"]

    def ranges(self):
        return [
            sent["Range"]
            for method, name, sent in self.requests
            if (method, name) == ("GET", WEIGHTS)
        ]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def transcript(model):
    return run("transcribe", model, VALID[0]).out


@pytest.fixture
def hub(model, tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(("HF_", "HUGGING", "TRANSFORMERS_")) or name.lower().endswith(
            "_proxy"
        ):
            monkeypatch.delenv(name)
    with Hub(model) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        server.cache = tmp_path / "home/hub"
        yield server


def transcribe(address=ADDRESS, **options):
    return run("transcribe", address, VALID[0], **options)


def test_only_what_is_needed_is_downloaded_and_only_once(hub, transcript):
    assert transcribe().out == transcript
    assert sorted(hub.downloads()) == sorted(set(hub.files) - {"README.md", "pytorch_model.bin"})
    hub.requests.clear()
    assert transcribe().out == transcript
    assert [request[:2] for request in hub.requests] == [("HEAD", "config.json")]


def test_nothing_may_be_compressed_on_the_way(hub):
    transcribe()
    assert {headers["Accept-Encoding"] for *_, headers in hub.requests} == {"identity"}


def test_huggingface_hub_finds_what_we_fetched(hub):
    transcribe()
    file = huggingface_hub.hf_hub_download(
        NAME, WEIGHTS, cache_dir=hub.cache, local_files_only=True
    )
    assert os.path.basename(os.readlink(file)) == hashlib.sha256(hub.files[WEIGHTS]).hexdigest()
    scan = huggingface_hub.scan_cache_dir(hub.cache)
    assert not scan.warnings
    assert [(repo.repo_id, list(repo.refs)) for repo in scan.repos] == [(NAME, ["main"])]


def test_we_find_what_huggingface_hub_fetched(hub, model, transcript, monkeypatch, tmp_path):
    for file in model.iterdir():
        huggingface_hub.hf_hub_download(
            NAME, file.name, cache_dir=tmp_path / "c", endpoint=hub.url, token=False
        )
    hub.requests.clear()
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "c"))
    assert transcribe().out == transcript
    assert hub.downloads() == []


def test_shards_are_fetched(hub, transcript, tmp_path):
    hub.files = {
        file.name: file.read_bytes() for file in save_model(tmp_path / "m", shard="15KB").iterdir()
    }
    assert WEIGHTS not in hub.files
    assert transcribe().out == transcript


def test_a_revision_or_an_old_name_leads_to_the_model(hub, transcript):
    assert transcribe(f"{ADDRESS}@{hub.commit}").out == transcript
    assert transcribe("hf://acme/old-name").out == transcript


@pytest.mark.parametrize(
    ("faults", "ranges"),
    [
        (["cut"] * 5, [None, *(f"bytes={n}000-" for n in range(1, 6))]),
        (["stall"], [None, "bytes=1000-"]),
        (["cut", "no range"], [None, "bytes=1000-"]),
        ([503, 429], [None] * 3),
        (["wrong byte"], [None] * 2),
    ],
)
def test_a_download_survives(hub, transcript, monkeypatch, faults, ranges):
    if "stall" in faults:
        monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
    hub.faults = list(faults)
    result = transcribe()
    assert result.out == transcript
    assert "trying again" in result.err
    assert hub.ranges() == ranges


def test_a_download_that_gives_up_is_resumed_by_the_next(hub, transcript):
    hub.faults = ["cut", *[500] * 4]
    error = transcribe(status=1).err
    assert f"cannot download from {hub.url}: HTTP status 500" in error
    assert not list(hub.cache.glob(f"*/snapshots/*/{WEIGHTS}"))
    assert transcribe().out == transcript
    assert hub.ranges()[-1] == "bytes=1000-"


def test_the_cache_serves_when_the_hub_is_down_or_an_update_fails(hub, transcript):
    transcribe()
    hub.commit, hub.faults = "b" * 40, [410]
    hub.files[WEIGHTS] += b"changed"
    failed_update = transcribe()
    hub.__exit__()
    for result in (failed_update, transcribe()):
        assert result.out == transcript
        assert "using the cached copy" in result.err


def test_offline_nothing_is_asked(hub, transcript, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE is set" in transcribe(status=2).err
    assert hub.requests == []
    transcribe(env={**os.environ, "HF_HUB_OFFLINE": "0"})
    hub.requests.clear()
    assert transcribe().out == transcript
    assert hub.requests == []


def test_processes_that_ask_at_once_download_once(hub, transcript):
    hub.faults = ["wait"]
    arguments = command("transcribe", ADDRESS, VALID[0])
    processes = [subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    while [request[:2] for request in hub.requests].count(("HEAD", WEIGHTS)) < 3:
        assert all(process.poll() is None for process in processes)
        hub.released.wait(0.05)
    hub.released.set()
    assert [process.communicate(timeout=DEADLINE_SECONDS)[0] for process in processes] == [
        transcript
    ] * 3
    assert len(hub.downloads()) == len(set(hub.downloads()))


@pytest.mark.parametrize("error", [0, errno.ENOSYS])
def test_locks_that_keep_nobody_out_do_no_harm(hub, transcript, tmp_path, error):
    library = compile_library("odd_system.c", tmp_path / "odd_system.so")
    environment = os.environ | {"LD_PRELOAD": str(library), "FLOCK_ERROR": str(error)}
    hub.faults = ["wait"] * 2
    arguments = command("transcribe", ADDRESS, VALID[0])
    processes = [
        subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, env=environment)
        for _ in range(2)
    ]
    while hub.faults:
        assert all(process.poll() is None for process in processes)
        time.sleep(0.02)
    hub.released.set()
    for process in processes:
        assert process.communicate(timeout=DEADLINE_SECONDS)[0] == transcript
    assert hub.ranges() == [None, None]
    assert not list(hub.cache.rglob("*.incomplete"))


def test_a_killed_download_is_resumed_by_the_next(hub, transcript):
    hub.faults = ["stall"]
    process = subprocess.Popen(command("transcribe", ADDRESS, VALID[0]))
    parts = f"*/blobs/{hashlib.sha256(hub.files[WEIGHTS]).hexdigest()}*"
    eventually(lambda: any(part.stat().st_size for part in hub.cache.glob(parts)), hub.downloads)
    process.kill()
    process.wait()
    assert transcribe().out == transcript
    assert hub.ranges() == [None, "bytes=1000-"]


def test_a_rate_limit_is_waited_out(hub, transcript):
    hub.refusals[WEIGHTS] = [(429, {"RateLimit": '"resolvers";r=0;t=1'})]
    result = transcribe()
    assert "trying again in 1 s" in result.err
    assert result.out == transcript

    hub.refusals["config.json"] = [(429, {})]
    assert "limits your requests" in transcribe().err


def test_only_the_hubs_own_404_is_remembered(hub, transcript):
    hub.refusals[WEIGHTS] = [(404, {})]
    del hub.files["pytorch_model.bin"]
    assert "lacks the model's weights" in transcribe(status=2).err
    assert transcribe().out == transcript


def test_the_token_reaches_the_hub_and_nothing_else(hub, model, new_run, monkeypatch):
    hub.token = TOKEN
    assert "set HF_TOKEN" in transcribe(status=2).err
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    with Hub(model) as hub.storage:
        hub.storage.faults = ["cut"]
        training = new_run(f"model.w2v_path={ADDRESS}", "optimization.max_update=1")
        assert TOKEN not in training.train().text
        assert [sent["Authorization"] for _, _, sent in hub.storage.requests] == [None, None]
    files = [file for file in training.folder.parent.rglob("*") if file.is_file()]
    assert training.checkpoints / "checkpoint_last.pt" in files
    assert not [file for file in files if TOKEN.encode() in file.read_bytes()]

    shutil.rmtree(hub.cache)
    hub.requests.clear()
    training.train("optimization.max_update=2")
    assert hub.requests == [], "a resumed run needs no download"


@pytest.mark.parametrize("form", ["{}", "{}\n", "\ufeff{} \r\n\r\n"])
def test_the_token_file_is_read(hub, transcript, form):
    hub.token = TOKEN
    hub.cache.mkdir(parents=True)
    (hub.cache.parent / "token").write_bytes(form.format(TOKEN).encode())
    assert transcribe().out == transcript


def test_a_malformed_token_is_refused_without_being_shown(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", f"{TOKEN}\nmore")
    error = transcribe(status=2).err
    assert "line break" in error
    assert TOKEN not in error


@pytest.mark.parametrize("header", ["ETag", "X-Repo-Commit"])
def test_a_header_cannot_name_a_path(hub, tmp_path, header):
    hub.headers = {header: "../../../../outside"}
    assert "valid commit and ETag" in transcribe(status=1).err
    assert list(tmp_path.iterdir()) == []


def test_an_index_cannot_name_a_path(hub):
    hub.files["outside"] = hub.files.pop(WEIGHTS)
    hub.files[f"{WEIGHTS}.index.json"] = json.dumps({"weight_map": {"w": "../../outside"}}).encode()
    assert "not a file in its own folder" in transcribe(status=2).err
    assert "outside" not in hub.downloads()


def test_a_model_that_cannot_run_is_refused_before_its_weights_are_fetched(hub):
    hub.files["config.json"] = b'{"model_type": "whisper"}'
    assert "'whisper'" in transcribe(status=2).err
    assert hub.downloads() == ["config.json"]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("hf://acme/absent", "no such model"),
        (f"{ADDRESS}@absent", "no such model or revision"),
        ("hf://tiny", "write hf://ORG/NAME"),
        ("hf://acme/..", "write hf://ORG/NAME"),
        (f"{ADDRESS}@../x", "write hf://ORG/NAME"),
    ],
)
def test_a_wrong_name_is_the_users_error(hub, address, message):
    error = transcribe(address, status=2).err
    assert message in error
    assert address in error
