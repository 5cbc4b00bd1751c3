"""Every example in the docs runs."""

import doctest
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jlsketch as jl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES.remove(ROOT / "docs/index.md")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run(arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_blocks(page, tmp_path):
    if page.stem == "torch" and not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    printed = run(["-c", "\n".join(blocks(page, "python"))], tmp_path)
    if page.stem == "tutorial":
        assert words("".join(blocks(page, "text"))) == words(printed)


def words(text):
    """Without the figures, which can differ with the JPEG decoder."""
    return re.findall(r"[A-Za-z]{2,}", text)


@pytest.mark.parametrize("name", ["jlsketch", "jlsketch.sklearn", "jlsketch.torch"])
def test_docstring_examples(name, tmp_path, monkeypatch):
    names = {"np": np, "jl": jl}
    if name == "jlsketch.torch":
        names["torch"] = pytest.importorskip("torch")
    module = importlib.import_module(name)
    names |= {entry: getattr(module, entry) for entry in module.__all__}
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner()
    for entry in module.__all__:
        text = names[entry].__doc__
        if names[entry].__module__.startswith("jlsketch"):
            runner.run(doctest.DocTestParser().get_doctest(text, names, entry, None, 0))
    failed, attempted = runner.summarize()
    assert attempted
    assert not failed


def test_cpp_blocks_are_the_compiled_ones():
    compiled = {
        line.strip() for line in (ROOT / "cpp/tests/consumer/tour.cpp").read_text().split("\n")
    }
    shown = {
        line.strip()
        for page in PAGES
        for block in blocks(page, "cpp")
        for line in block.split("\n")
    }
    assert shown
    assert shown <= compiled


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_demo(tmp_path):
    printed = run([ROOT / "examples/demo.py"], tmp_path)
    rms = float(re.search(r"jlsketch SRHT.*x +(\S+)", printed)[1])
    assert 0.01 < rms < 0.12
    assert float(re.search(r"jlsketch Index.* (\S+)", printed)[1]) >= 0.99
    assert "jlsketch/1" in (tmp_path / "demo-report.html").read_text("utf-8")


def test_text_example(tmp_path):
    assert "I forgot my account password" in run([ROOT / "examples/text_to_vectors.py"], tmp_path)
