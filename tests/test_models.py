"""The default model, downloaded as a user gets it, and its files under other settings."""

import json
import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from hashlib import sha1
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import numpy as np
import pytest

import sqlvec
from sqlvec import errors, models
from sqlvec.models.files import open_files

TEXTS = ["Cheap flights to Lisbon", "", "A long road. " * 100]
# Each text's first three elements, from sentence-transformers running the original in PyTorch.
EXPECTED = {
    "default": [
        [0.09966, 0.04663, 0.01121],
        [-0.11884, 0.0483, -0.00255],
        [-0.02018, -0.01125, 0.01918],
    ],
    "folder": [
        [0.45252, 0.23724, 0.34308],
        [0.00604, 0.02769, 0.03154],
        [0.21042, -0.21397, 0.19855],
    ],
}


@pytest.fixture
def folder(tmp_path):
    """The default model's weights, with CLS pooling, no normalisation and 8 tokens."""
    files, folder = open_files(models.DEFAULT_MODEL, download=True), tmp_path / "model"
    layers = [{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}]
    for name, settings in {
        "modules.json": layers,
        "1_Pooling/config.json": {"pooling_mode_cls_token": True},
        "sentence_bert_config.json": {"max_seq_length": 8},
    }.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(settings))
    shutil.copy(files.tokenizer(), folder)
    (folder / "model.onnx").symlink_to(files.weights())
    yield folder
    models._models.pop(str(folder), None)


def test_the_default_model_agrees_with_the_original():
    model = sqlvec.load_model()
    assert model is sqlvec.load_model("sentence-transformers/all-MiniLM-L6-v2")
    vectors = model.embed(TEXTS)
    assert vectors.shape == (3, model.dimensions) == (3, 384)
    assert np.allclose(vectors[:, :3], EXPECTED["default"], atol=1e-4)
    assert np.allclose(vectors, [model.embed([text])[0] for text in TEXTS], atol=1e-5)


def test_a_folder_has_its_own_pooling_normalisation_and_length(folder, db):
    vectors = sqlvec.load_model(folder).embed(TEXTS)
    assert np.allclose(vectors[:, :3], EXPECTED["folder"], atol=1e-4)
    db.execute("SELECT embed(repeat('a ', n), ?) FROM generate_series(5, 9) n", (str(folder),))
    assert db.notices == [f'3 texts were truncated to the 8 tokens that model "{folder}" reads']


def test_a_model_without_onnx_runs_on_sentence_transformers(db):
    pytest.importorskip("sentence_transformers")
    sql = """SELECT text FROM unnest(?::text[]) text, (VALUES ('intfloat/e5-small-v2')) v (model)
             ORDER BY embed(text, model) <=> embed('low airline fares', model) LIMIT 1"""
    assert db.execute(sql, ([*TEXTS, "x " * 600],)).fetchall() == [(TEXTS[0],)]
    assert db.notices[0].startswith("1 text was truncated to the 512 tokens")


def test_a_semantic_search_and_its_truncated_texts(db):
    db.execute("""CREATE TABLE notes (id int PRIMARY KEY, body text,
                  embedding vector(384) GENERATED ALWAYS AS (embed(body)) STORED)""")
    rows = [(1, "a recipe for soup"), (2, "low airline fares"), (3, TEXTS[2]), (4, "x " * 10**6)]
    upsert = "INSERT INTO notes VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET body = excluded.body"
    for _ in range(2):
        db.executemany(upsert, rows)
        assert db.notices.pop().startswith("2 texts were truncated to the 256 tokens")
    sql = "SELECT id FROM notes ORDER BY embedding <=> embed('cheap flights') LIMIT 1"
    assert db.execute(sql).fetchall() == [(2,)] and not db.notices
    sql = (
        "SELECT generation_expression FROM information_schema.columns WHERE is_generated = 'ALWAYS'"
    )
    assert db.execute(sql).fetchall() == [("embed(body, 'all-MiniLM-L6-v2'::text)",)]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: shutil.rmtree(folder), "no such folder"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "no tokenizer.json"),
        (lambda folder: (folder / "modules.json").write_text("{"), "cannot be loaded"),
        (lambda folder: (folder / "model.onnx").unlink(), "pip install sentence-transformers"),
        (
            lambda folder: (folder / "modules.json").write_text('[{"type": "Dense", "path": ""}]'),
            "Dense layer",
        ),
    ],
)
def test_a_model_that_cannot_be_used_gets_one_line(folder, damage, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    damage(folder)
    with pytest.raises(sqlvec.Error, match=message) as raised:
        sqlvec.load_model(folder)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("module", ["onnxruntime", "tokenizers", "huggingface_hub"])
def test_a_missing_extra_is_named(db, monkeypatch, module):
    monkeypatch.setattr(models, "_models", {})
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(errors.FeatureNotSupported, match=r'pip install "sqlvec\[embed\]"$'):
        db.execute("SELECT embed('x')")


def test_a_view_does_not_download_even_the_default_model(db, monkeypatch, tmp_path):
    monkeypatch.setattr(models, "_models", {})
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    db.execute("CREATE VIEW v AS SELECT embed('x')")
    with pytest.raises(errors.UndefinedObject, match="has not been downloaded"):
        db.execute("TABLE v")


def test_a_name_that_is_nothing_is_not_looked_for_on_the_hub(monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    for name in ("unregistered", "./no/such/folder", "", 3):
        with pytest.raises(sqlvec.Error, match=r"was not found|is not the name"):
            sqlvec.load_model(name)


class Hub(SimpleHTTPRequestHandler):
    """Serves a folder as the model `some/model`."""

    def translate_path(self, path):
        self.server.requests.append(path)
        return super().translate_path(path.removeprefix("/some/model/resolve/main"))

    def send_response(self, code, message=None):
        super().send_response(code, message)
        if code == 200:
            self.send_header("ETag", sha1(self.path.encode()).hexdigest())
            self.send_header("X-Repo-Commit", "1" * 40)

    def log_message(self, *_):
        pass


def test_the_hub_is_not_asked_again_once_a_model_is_cached(folder, tmp_path):
    def load(name):
        code = f"import sqlvec; print(sqlvec.load_model('{name}').max_tokens)"
        settings = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
        settings |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "NO_PROXY": "127.0.0.1"}
        settings["HF_HOME"] = str(tmp_path / "cache")
        return subprocess.run(
            [sys.executable, "-c", code], env=settings, capture_output=True, text=True
        )

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Hub, directory=folder)) as hub:
        hub.requests = []
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        try:
            first = load("some/model")
            assert first.stdout == "8\n" and hub.requests, first.stderr
            hub.requests.clear()
            assert load("some/model").stdout == "8\n" and not hub.requests
        finally:
            hub.shutdown()
