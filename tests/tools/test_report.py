import html
import json
import re
import shutil
import subprocess

import matplotlib.figure
import numpy as np
import pytest

import jlsketch as jl

RNG = np.random.default_rng(0)
X = RNG.standard_normal((400, 8)) @ RNG.standard_normal((8, 512))
MARKUP = '</td><script>document.title = "run"</script><img src=x>$\\oops$'
LABELS = [MARKUP, "plain"] * 200
P = jl.Gaussian(512, 256, seed=0)

# Works the controls as a reader would, and writes down what is then visible.
DRIVER = """<script>addEventListener("load", () => {
  const visible = () => [...document.querySelectorAll(".panel")]
    .filter(panel => panel.offsetHeight).map(panel => panel.querySelector("h3").textContent);
  const set = (name, value) => {
    const control = document.querySelector(`[name=${name}]`);
    control.value = value;
    control.dispatchEvent(new Event("input", {bubbles: true}));
    return visible();
  };
  const seen = {
    panels: [visible(), set("panel", 0), set("panel", 99)],
    images: [...document.images].map(image => image.naturalWidth > 0),
    cells: [...document.querySelectorAll("td")].map(cell => cell.textContent),
    title: document.title,
    requests: performance.getEntriesByType("resource").length,
  };
  document.body.textContent = JSON.stringify(seen);
})</script>"""


def tune(**keywords):
    sizes = {"dimensions": [2, 32, 256], "seeds": [0, 1]}
    return jl.tune(X, 150, recall=0.9, top=3, slices=LABELS, slice_recall=0.8, **sizes, **keywords)


def page(result, folder):
    result.to_html(folder / "page.html")
    return (folder / "page.html").read_text("utf-8")


@pytest.fixture(scope="module")
def tuning():
    return tune(storage=0.3, latency=60)


@pytest.fixture(scope="module")
def memo(tuning, tmp_path_factory):
    return page(tuning, tmp_path_factory.mktemp("memo"))


def test_the_memo_holds_the_figures(tuning, memo):
    assert tuning.best.map.spec in memo
    assert f"≥ {np.floor(1e4 * tuning.choice.recall.lower_bound) / 100:.2f}%" in memo
    assert tuning.trials[-1].misses[0] in memo
    limit = jl.monitor(tuning.best, np.resize(X, (1000, 512))).checks[0].limit
    assert f"&gt; {limit:.3g}" in memo
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', memo))


def test_the_memo_in_a_browser(memo, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("needs Chromium")
    (tmp_path / "driven.html").write_text(memo + DRIVER, "utf-8")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    done = subprocess.run(
        [*command, (tmp_path / "driven.html").as_uri()],
        capture_output=True,
        check=True,
        timeout=120,
    )
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout.decode())[1]))
    assert [[title.split(", seed")[0] for title in titles] for titles in seen["panels"]] == [
        ["srht, k=32"],
        ["gaussian, k=2"],
        ["srht, k=256"],
    ]
    assert seen["images"] == [True] * 5
    assert MARKUP in seen["cells"]
    assert (seen["title"][:8], seen["requests"]) == ("How to r", 0)


def test_the_memo_of_a_failure_gives_the_reasons_as_text(tmp_path):
    text = page(tune(families="srht", confidence=1 - 1e-9), tmp_path)
    assert "None of the 2 maps" in text
    assert "too few queries" in text
    assert text.count("<script>") == 1


def test_the_audit_page(tmp_path):
    text = page(jl.audit(X, P, slices=[MARKUP, *range(398), MARKUP]), tmp_path)
    assert "a certificate" in text
    assert f"<td>{jl.plan(n_points=400, n_components=256).eps:.3g}</td>" in text
    assert "<script>" not in text
    assert MARKUP in html.unescape(text)
    sampled = page(jl.audit(X, P.transform(X), max_pairs=1000), tmp_path)
    assert "certificate" not in sampled
    assert "no proof applies" in sampled


def verdict_of(text):
    """Its colour, and its words."""
    found = re.search(r'<div class="verdict ?(\w*)" id="verdict">(.*?)</div>', text, re.S)
    return found[1], html.unescape(re.sub("<.*?>", "", found[2]))


def test_the_memo_is_for_the_real_corpus_and_names_fresh_seeds(tuning, memo, tmp_path):
    tuning.to_html(tmp_path / "large.html", at_rows=4_000_000)
    large = (tmp_path / "large.html").read_text("utf-8")
    assert "4,000,000 rows (extrapolated from 400)" in verdict_of(large)[1]
    assert "16.4 GB" in large  # the originals
    assert "extrapolated" not in memo
    assert "seeds=(2, 3, 4)" in memo
    assert f"{tuning.date}" in memo
    assert jl.__version__ in memo


def test_a_failing_slice_is_in_the_verdict(tmp_path):
    rng = np.random.default_rng(1)
    topics = rng.standard_normal((200, 128))
    rows = topics[np.arange(3000) % 200] + 0.3 * rng.standard_normal((3000, 128))
    queries = np.vstack([rows[:960] + 0.1, rng.standard_normal((40, 128))])
    labels = [*(np.arange(960) % 150), *[MARKUP] * 40]
    result = jl.tune(rows, queries, recall=0.9, slices=labels, dimensions=16, seeds=0)
    colour, words = verdict_of(page(result, tmp_path))
    assert result.best
    assert colour == "warning"
    assert f"weakest slice is {MARKUP}" in words
    assert "falls short on the slice" in repr(result)


def test_pages_without_recall(tmp_path):
    assert verdict_of(page(jl.tune(X, eps=0.5), tmp_path))[1].strip().startswith("Use the map")
    artifact = jl.Artifact(P).with_baseline(jl.audit(X, P))
    colours = [verdict_of(page(jl.monitor(artifact, it), tmp_path))[0] for it in (X, 0 * X, X[:3])]
    assert colours == ["good", "bad", "warning"]
    verdict = jl.monitor(artifact, X, 50, slices=LABELS, recall=0.5)
    assert MARKUP not in page(verdict, tmp_path)


def test_the_audit_page_has_colour_only_against_a_limit(tmp_path):
    limits = [{}, {"eps": 9}, {"eps": 0.01}, {"eps": 9, "max_pairs": 100}]
    colours = [verdict_of(page(jl.audit(X, P, **limit), tmp_path))[0] for limit in limits]
    assert colours == ["", "good", "bad", "warning"]


def test_plots_draw_the_results():
    figure = matplotlib.figure.Figure()
    left, right = figure.subplots(1, 2)
    heights = jl.audit(X, P).plot(left).patches[0].get_data().values
    assert heights.sum() == pytest.approx(100)
    found = jl.recall(X, 50, P, slices=LABELS)
    assert found.plot(right).lines[-1].get_xdata()[0] == found.recall
    figure.draw_without_rendering()
    assert MARKUP in [label.get_text() for label in right.get_yticklabels()]
