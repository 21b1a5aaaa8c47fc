"""The default model, downloaded as a user gets it, and its files under other settings."""

import json
import shutil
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
from sqlvec.models.names import parse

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


def forget(place):
    """As if the process had ended."""
    for name in [name for name in models._models if name.startswith(place)]:
        del models._models[name]


@pytest.fixture
def folder(tmp_path):
    """The default model's weights, with CLS pooling, no normalisation and 8 tokens."""
    files, folder = open_files(parse(models.DEFAULT_MODEL), download=True), tmp_path / "model"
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
    forget(str(folder))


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


def test_a_name_can_state_the_pooling_that_the_files_lack(folder):
    (folder / "modules.json").unlink()
    vectors = sqlvec.load_model(f"{folder}#pooling=cls").embed(TEXTS)
    assert np.allclose(vectors[:, :3], EXPECTED["folder"], atol=1e-4)
    with pytest.raises(errors.InvalidParameterValue, match="not one of the pooling modes"):
        sqlvec.load_model(f"{folder}#pooling=median")


def test_quantised_weights_give_a_text_the_same_vector_in_any_batch():
    model, texts = (
        sqlvec.load_model("all-MiniLM-L6-v2#onnx/model_quantized.onnx"),
        ["a b", "c d", TEXTS[0]],
    )
    assert np.allclose(model.embed(texts), [model.embed([text])[0] for text in texts], atol=1e-6)
    assert sqlvec.load_model()._takes_batches


@pytest.mark.parametrize(
    "text",
    [
        "Dr. Ada Okafor left. " * 200,
        " ".join(f"{n:04x}" for n in range(4096, 4700)),
        "東京は広い。" * 300,
        "Москва стоит на реке. " * 100,
        "दिल्ली भारत की राजधानी है। " * 100,
        "e\u0301+" * 900,
    ],
    ids=range(6),
)
def test_chunks_are_read_whole_and_lose_nothing(text):
    model, prefix = sqlvec.load_model(), "A title / and a heading\n"
    pieces = model.split(text, prefix)
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")
    tokens, is_cut = zip(*(model._tokenize(prefix + piece) for piece in pieces), strict=True)
    assert not any(is_cut) and min(map(len, tokens[:-2])) > 200
    assert not any(piece.startswith("\u0301") for piece in pieces)
    if (end := text.strip()[-1]) in ".。।":
        assert {piece[-1] for piece in pieces} == {end}


def test_all_of_a_document_is_embedded(db, folder, tmp_path):
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 24}')
    words = [f"w{n}" for n in range(90)]
    parts = (" ".join(words[start : start + 15]) for start in range(0, 90, 15))
    (file := tmp_path / "a.md").write_text("# {}\n{}\n## {}\n### {}\n{}\n## {}".format(*parts))
    assert sqlvec.graph.ingest(db, file, model=folder).stored == 1
    texts = [text for (text,) in db.execute("SELECT heading || E'\\n' || text FROM graph.chunks")]
    assert not sqlvec.load_model(folder).compute(texts).truncated.any()
    assert set(words) <= set(" ".join(texts).split())
    forget(str(folder))
    assert sqlvec.graph.retrieve(db, "w3") and sqlvec.graph.ingest(db, file, model=folder).unchanged


NOTES = (
    "CREATE TABLE notes (body text, e vector(384) GENERATED ALWAYS AS (embed(body, '{}')) STORED)"
)
DEFINITION = "SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef"


def test_a_column_notices_that_its_folder_has_changed(db, folder):
    db.execute(NOTES.format(folder))
    db.execute("INSERT INTO notes VALUES ('one')")
    search = f"SELECT body FROM notes ORDER BY e <=> embed('one', '{folder}') LIMIT 1"
    assert db.execute(search).fetchall() == [("one",)]
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "mean"}')
    forget(str(folder))
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="have changed"):
        db.execute("INSERT INTO notes VALUES ('two')")
    with pytest.raises(errors.DatatypeMismatch, match="cannot be compared"):
        db.execute(search)
    db.execute(f"ALTER TABLE notes ALTER e SET EXPRESSION AS (embed(body, '{folder}'))")
    assert db.execute(search).fetchall() == [("one",)]


def test_an_index_on_an_expression_must_name_the_revision(db, folder):
    index = "CREATE INDEX ON t USING hnsw ((embed(b, '{}')::vector(384)) vector_l2_ops)".format
    db.execute("CREATE TABLE t (b text)")
    with pytest.raises(errors.InvalidObjectDefinition, match="must name a revision") as raised:
        db.execute(index(folder))
    db.execute(index(raised.value.hint.split("'")[1]))


def test_a_column_that_records_no_revision_goes_on_working(db, folder, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(models, "pinned", lambda name: name)
        db.execute(NOTES.format(folder))
    db.execute("ALTER TABLE notes RENAME body TO b; INSERT INTO notes VALUES ('one'), ('two')")
    assert db.execute(DEFINITION).fetchall() == [(f"embed(b, '{folder}'::text)",)]
    for name in (str(folder), sqlvec.load_model(folder).pinned_name):
        search = "SELECT b FROM notes ORDER BY e <=> embed('two', ?) LIMIT 1"
        assert db.execute(search, (name,)).fetchall() == [("two",)]


def test_a_column_whose_model_states_no_pooling_is_told_how_to_go_on(db, folder, monkeypatch):
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "mean"}')
    with monkeypatch.context() as earlier:
        earlier.setattr(models, "pinned", lambda name: name)
        db.execute(NOTES.format(folder) + "; INSERT INTO notes VALUES ('one')")
    (folder / "modules.json").unlink()
    forget(str(folder))
    stored = db.execute("TABLE notes").fetchtext()
    with pytest.raises(errors.InvalidParameterValue, match="#pooling=mean"):
        db.execute("INSERT INTO notes VALUES ('one')")
    db.execute(
        f"ALTER TABLE notes ALTER e SET EXPRESSION AS (embed(body, '{folder}#pooling=mean'))"
    )
    db.execute("INSERT INTO notes VALUES ('one')")
    assert db.execute("TABLE notes").fetchtext() == stored * 2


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
        (lambda folder: (folder / "modules.json").unlink(), "no pooling settings"),
        (lambda folder: (folder / "1_Pooling/config.json").unlink(), "no pooling settings"),
        (lambda folder: (folder / "1_Pooling/config.json").write_text("{}"), "no pooling settings"),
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
    """Serves the model `some/model`, from a folder for each commit."""

    def translate_path(self, path):
        self.server.requests.append(path)
        revision, name = path.removeprefix("/some/model/resolve/").split("/", 1)
        self.commit = self.server.main if revision == "main" else revision
        return str(self.server.commits[self.commit] / name)

    def send_response(self, code, message=None):
        super().send_response(code, message)
        if code == 200:
            self.send_header("ETag", sha1(f"{self.commit}{self.path}".encode()).hexdigest())
            self.send_header("X-Repo-Commit", self.commit)

    def log_message(self, *_):
        pass


FIRST, SECOND = "1" * 40, "2" * 40


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.requests, hub.commits, hub.main = [], {FIRST: folder}, FIRST
        endpoint = f"http://127.0.0.1:{hub.server_port}"
        download = partial(huggingface_hub.hf_hub_download, endpoint=endpoint, token=False)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield hub
        hub.shutdown()
        forget("some/model")


@pytest.mark.parametrize("by_another_program", [False, True])
def test_the_hub_is_not_asked_once_a_model_is_cached(hub, folder, by_another_program):
    if by_another_program:
        for file in folder.rglob("*.*"):
            huggingface_hub.hf_hub_download("some/model", str(file.relative_to(folder)))
    else:
        (folder / "sentence_bert_config.json").unlink()
        sqlvec.load_model("some/model")
        forget("some/model")
    assert hub.requests
    hub.requests.clear()
    assert sqlvec.load_model("some/model").pinned_name == f"some/model@{FIRST}"
    assert not hub.requests


def test_a_column_keeps_to_its_revision_when_the_hub_moves_on(db, hub, folder, tmp_path):
    db.execute(NOTES.format("some/model"))
    assert db.execute(DEFINITION).fetchall() == [(f"embed(body, 'some/model@{FIRST}'::text)",)]
    db.execute("INSERT INTO notes VALUES ('one')")
    db.execute("CREATE VIEW v AS SELECT e <=> embed('one', 'some/model') FROM notes")
    search = "SELECT body FROM notes ORDER BY e <=> embed('one', {}) LIMIT 1".format
    assert db.execute(search("'some/model'")).fetchall() == [("one",)]

    hub.commits[SECOND] = shutil.copytree(folder, tmp_path / "second", symlinks=True)
    (tmp_path / "second/1_Pooling/config.json").write_text('{"pooling_mode": "mean"}')
    shutil.rmtree(tmp_path / "cache")
    forget("some/model")
    hub.main, hub.requests = SECOND, []
    with pytest.raises(errors.InsufficientPrivilege):
        db.execute("TABLE v")
    assert not hub.requests
    db.execute("INSERT INTO notes VALUES ('one')")
    assert db.execute("SELECT count(DISTINCT e) FROM notes").fetchone() == (1,)
    for name, parameters in (("'some/model'", None), ("?", ("some/model@main",))):
        with pytest.raises(errors.DatatypeMismatch, match=rf"Use embed\(text, 'some/model@{FIRST}"):
            db.execute(search(name), parameters)
    assert db.execute(search("?"), (f"some/model@{FIRST}",)).fetchall() == [("one",)]


def test_a_search_whose_revision_is_checked_uses_the_index(db, folder, brief_calibration):
    db.execute(NOTES.format(folder))
    db.execute("INSERT INTO notes SELECT generate_series(1, 300)")
    db.execute("CREATE INDEX ON notes USING hnsw (e vector_cosine_ops)")
    search = f"SELECT body FROM notes ORDER BY e <=> embed('77', '{folder}') LIMIT 1"
    assert [db.execute(search).fetchall() for _ in range(4)] == [[("77",)]] * 4
    assert "notes_e_idx" in str(db.execute(f"EXPLAIN {search}").fetchall())
