"""The viewer's server, and its page in a real Chromium.

Set SQLVEC_SCREENSHOTS to a folder to keep a picture of how each test of the page ends.
"""

import http.client
import itertools
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

import sqlvec
from sqlvec import errors, graph
from tests import graphs

MARKUP = "<img src=x onerror=alert(1)>"
SCRIPT = "<script>document.title = 'ran'</script> '); DROP TABLE graph.edges; --"
QUESTION = "Which mountains feed the river that turns Alder Mill?"
DOCUMENTS = {
    "Alder Mill": "Alder Mill grinds rye. Its wheel is turned by the Brindle Water.",
    "Brindle Water": "The Brindle Water rises in the Corrie Hills, and ends at Dunlin Bay.",
    "Corrie Hills": "The Corrie Hills are granite, and snowy until May.",
    "Dunlin Bay": "Dunlin Bay is shallow, and dries out at low tide.",
    MARKUP: f"Dunlin Bay has a sign that reads {SCRIPT}",
}


@pytest.fixture(scope="module")
def valley(tmp_path_factory):
    """Five documents that mention each other."""
    path = tmp_path_factory.mktemp("valley") / "a&amp;b.db"
    graphs.register()
    graph.ingest(path, [graph.Document(*each) for each in DOCUMENTS.items()], model=graphs.MODEL)
    with graph.view(path) as viewer:
        yield path, viewer.url


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """2,100 entities and 6,000 edges, with hubs."""
    path, chance = tmp_path_factory.mktemp("crowd") / "crowd.db", random.Random(0)
    types = itertools.cycle(["person", "place", "work"])
    with sqlvec.connect(path, autocommit=True) as db:
        graph.create(db, relation_types=["knows"])
        ids = graph.add_entities(db, [graph.Entity(f"Item {n}", next(types)) for n in range(2100)])
        pairs = {(n, int(n * chance.random() ** 3)) for n in range(1, 2100) for _ in range(3)}
        graph.add_edges(db, [(ids[a], "knows", ids[b]) for a, b in sorted(pairs)])
    # The layout takes nearly all of the page's time, and the valley's tests run it in full.
    files = graph.viewer.server._page(path.name)
    files["layout.js"], count = re.subn(rb"TICKS = \d+", b"TICKS = 20", files["layout.js"])
    assert count == 1
    with mock.patch.object(graph.viewer.server, "_page", return_value=files):
        viewer = graph.view(path)
    with viewer:
        yield path, viewer.url


def fetch(url, body=None, **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    try:
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request("GET" if body is None else "POST", parts.path, content, headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()
    finally:
        connection.close()


def answer(url, **body):
    status, _, content = fetch(url, body)
    assert status == 200, content
    return json.loads(content)


def test_only_the_holder_of_the_url_is_answered(valley):
    url = valley[1]
    port, secret = urlsplit(url).port, urlsplit(url).path.strip("/")
    listening = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert [address.ip for address in listening if address.port == port] == ["127.0.0.1"]
    for name, body in [("", None), ("app.js", None), ("overview", {"limit": 5})]:
        status, headers, _ = fetch(url + name, body, Host=f"localhost:{port + 1}")
        assert status == 200
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert not [header for header in headers if header.startswith(("Access-Control", "Set-"))]
        refused = [
            fetch(url.replace(f"{secret}/", "") + name, body),
            fetch(url.replace(secret, secret[::-1]) + name, body),
            fetch(url + name, body, Host=f"localhost.example.org:{port}"),
            fetch(url + name, body, Origin=f"http://127.0.0.1:{port + 1}"),
            fetch(url + name, body, Origin="null"),
        ]
        assert [status for status, _, _ in refused] == [403] * 5
        assert not any(secret.encode() in content for _, _, content in refused)


@pytest.mark.parametrize(
    ("name", "body", "status"),
    [
        ("../server.py", None, 404),
        ("overview", None, 404),
        ("sql", {}, 404),
        ("find", b"\xff{", 400),
        ("find", {"name": "x" * 5000}, 400),
        ("find", {"name": "\ud800"}, 400),
        ("overview", {"limit": -1}, 400),
        ("read", {"id": "1 OR true", "limit": 1}, 400),
        ("expand", {"id": str(2**63), "shown": []}, 400),
        ("ask", {"question": " ", "shown": []}, 422),
    ],
)
def test_bad_requests_are_refused_and_the_next_is_answered(valley, name, body, status):
    assert fetch(valley[1] + name, body)[0] == status
    assert answer(valley[1] + "find", name="alder mil")["matches"][0]["name"] == "Alder Mill"


def test_a_hub_is_sent_in_parts_that_add_up_to_its_subgraph(crowd):
    path, url = crowd
    (hub,) = answer(url + "overview", limit=1)["nodes"]
    shown, edges, has_more = [hub["id"]], [], True
    while has_more:
        more = answer(url + "expand", id=hub["id"], shown=shown)
        assert 0 < len(more["nodes"]) <= 40
        shown += [node["id"] for node in more["nodes"]]
        edges += more["edges"]
        has_more = more["has_more"]
    with sqlvec.connect(path) as db:
        whole = graph.subgraph(db, int(hub["id"]), fanout=2100)
    assert len(shown) > 200
    assert sorted(map(int, shown)) == sorted(node.id for node in whole.nodes)
    assert sorted((int(a), r, int(b)) for a, r, b in edges) == sorted(e[:3] for e in whole.edges)


def test_it_changes_nothing_and_works_beside_a_writer(valley):
    path, url = valley
    before = path.read_bytes()
    with graph.view(path) as viewer:
        assert answer(viewer.url + "ask", question=QUESTION, shown=[])["hits"]
    assert path.read_bytes() == before
    with sqlvec.connect(path) as writer:
        writer.execute("DELETE FROM graph.edges")
        assert answer(url + "overview", limit=50)["edges"]
        writer.rollback()


def test_what_cannot_be_served_is_named(valley, tmp_path):
    with pytest.raises(errors.UndefinedFile, match=r"missing\.db"):
        graph.view(tmp_path / "missing.db")
    assert not list(tmp_path.iterdir())
    sqlvec.connect(tmp_path / "plain.db").close()
    with pytest.raises(errors.UndefinedTable, match="no graph"):
        graph.view(tmp_path / "plain.db")
    for content in (b"", b"some notes"):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(sqlvec.Error):
            graph.view(tmp_path / "other")
        assert (tmp_path / "other").read_bytes() == content
    for port in (urlsplit(valley[1]).port, -1, 65536):
        with pytest.raises(sqlvec.Error, match=f"port.* {port}"):
            graph.view(valley[0], port)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_prints_its_url_and_stops_quietly(valley):
    command = [sys.executable, "-m", "sqlvec", "view", valley[0]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as p:
        try:
            found = answer(p.stdout.readline().split()[-1] + "find", name="Corrie")
            p.send_signal(signal.SIGINT)
            assert (p.communicate(timeout=60)[1], p.returncode) == ("", 0)
        finally:
            p.kill()
    assert found["matches"][0]["name"] == "Corrie Hills"


@pytest.fixture(scope="module")
def browser():
    programs = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    if not (program := next(filter(None, programs), None)):
        pytest.skip("there is no Chromium on PATH")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(browser, request):
    """Fails the test if the console has anything to say, or if the page asks another server."""
    page, complaints, hosts = browser.new_page(viewport={"width": 1280, "height": 800}), [], set()
    page.set_default_timeout(120_000)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
    yield page
    if folder := os.environ.get("SQLVEC_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"))
    own = urlsplit(page.url).netloc
    page.close()
    assert (complaints, hosts) == ([], {own})


def settle(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def visit(page, url):
    page.goto(url)
    settle(page)


def places(page):
    return page.evaluate("""import('./scene.js').then(({scene}) =>
        Object.fromEntries([...scene.nodes.values()].map(n => [n.name, [n.x, n.y]])))""")


def labels(page):
    return page.evaluate("""Object.fromEntries([...document.querySelectorAll('#labels .name')]
        .map(label => [label.textContent, label.getBoundingClientRect().toJSON()]))""")


def middle(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def search(page, name):
    page.get_by_label("Find an entity").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("#entity h2")).to_have_text(name)
    settle(page)


def test_search_leads_to_the_source_text_and_markup_stays_text(page, valley):
    visit(page, valley[1])
    page.keyboard.press("/")
    page.keyboard.type("dunlin be")
    expect(page.locator(".match").first).to_contain_text("Dunlin Bay")
    # A click comes before the last key's matches, which are due within the timer's time.
    page.evaluate("""() => {
        document.querySelector("#name").dispatchEvent(new Event("input"));
        document.querySelector(".match").click();
        return new Promise(done => setTimeout(done, 200));
    }""")
    settle(page)
    expect(page.locator("#entity")).to_be_visible()
    sources = [DOCUMENTS[title] for title in ("Dunlin Bay", MARKUP, "Brindle Water")]
    expect(page.locator(".passage p")).to_have_text(sources)
    expect(page.locator("mark")).to_have_text(["Dunlin Bay"] * 3)
    page.locator(".links").get_by_text(MARKUP).click()
    expect(page.locator("#entity h2")).to_have_text(MARKUP)
    settle(page)
    assert MARKUP in labels(page)
    assert page.locator("body img, body script").count() == 0
    assert page.title() == "a&amp;b.db · sqlvec"


def test_a_question_shows_the_paths_of_retrieve_and_zooming_scales_no_label(page, valley):
    with sqlvec.connect(valley[0]) as db:
        hits = graph.retrieve(db, QUESTION)
    visit(page, valley[1])
    page.get_by_label("Ask a question").fill(QUESTION)
    page.keyboard.press("Enter")
    expect(page.locator(".hit .text")).to_have_text([hit.text for hit in hits])
    expect(page.locator(".path button")).to_have_text([s.name for hit in hits for s in hit.path])
    river = page.locator(".hit", has_text=DOCUMENTS["Brindle Water"])
    expect(river.locator(".path")).to_have_text("Alder Mill mentions → Brindle Water")
    river.hover()
    settle(page)
    assert set(labels(page)) == {"Alder Mill", "Brindle Water"}

    # Labels keep their size at both ends of the zoom.
    search(page, "Brindle Water")
    first = labels(page)["Brindle Water"]
    for turn, scale in [(-10_000, 10), (10_000, 0.02)]:
        page.mouse.move(*middle(first))
        page.mouse.wheel(0, turn)
        expect(page.locator("canvas")).to_have_js_property("__zoom.k", scale)
        settle(page)
        box = labels(page)["Brindle Water"]
        assert (box["width"], box["height"]) == pytest.approx((first["width"], 16), abs=0.01)


def test_a_click_expands_without_moving_or_refetching(page, crowd):
    visit(page, crowd[1])
    before, box = places(page), labels(page)["Item 0"]
    with page.expect_response("**/expand") as response:
        page.mouse.click(*middle(box))
    settle(page)
    sent, after = {node["name"] for node in response.value.json()["nodes"]}, places(page)
    assert (len(before), len(sent), len(after)) == (200, 40, 240)
    assert sent.isdisjoint(before)
    assert {name: after[name] for name in before} == before
    assert len(set(map(tuple, after.values()))) == 240
    assert labels(page)["Item 0"] == box

    page.keyboard.press("Escape")
    page.get_by_label("person").uncheck()
    settle(page)
    others = {name for name in after if int(name.split()[1]) % 3}
    expect(page.get_by_role("status")).to_contain_text(f"{len(others)} of 2,100")
    assert set() < set(labels(page)) <= others
    assert places(page) == after

    hidden = next(name for n in range(2097, 0, -3) if (name := f"Item {n}") not in after)
    search(page, hidden)
    expect(page.get_by_label("person")).to_be_checked()
    x, y = middle(labels(page)[hidden])
    before = places(page)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 30, y + 30)
    page.mouse.up()
    assert [name for name, place in places(page).items() if place != before[name]] == [hidden]


def test_it_responds_with_two_thousand_nodes(page, crowd):
    visit(page, crowd[1])
    page.get_by_label("How many").select_option("2000")
    expect(page.get_by_role("status")).to_contain_text("2,000 of 2,100")
    settle(page)
    boxes = labels(page)
    assert len(boxes) > 20
    for a, b in itertools.combinations(boxes.values(), 2):
        assert abs(a["y"] - b["y"]) >= 16 or a["right"] <= b["x"] or b["right"] <= a["x"]
    # A frame stays cheap by drawing only some of the edges, until the picture rests.
    page.evaluate("""() => {
        const pen = document.querySelector("canvas").getContext("2d");
        const { clearRect, moveTo } = pen, lines = (window.linesByFrame = []);
        pen.clearRect = (...area) => (lines.push(0), clearRect.apply(pen, area));
        pen.moveTo = (...point) => (lines[lines.length - 1]++, moveTo.apply(pen, point));
    }""")
    page.get_by_label("Zoom in").click()
    settle(page)
    assert 0 < min(page.evaluate("linesByFrame")) <= 2500
    assert labels(page) != boxes
    page.get_by_role("button", name="Fit").click()
    settle(page)
    page.mouse.click(*middle(labels(page)["Item 0"]))
    expect(page.locator("#entity h2")).to_have_text("Item 0")
    page.keyboard.press("Escape")
    settle(page)
