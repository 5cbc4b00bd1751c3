import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jlsketch as jl
from jlsketch.maps import FAMILIES


@pytest.mark.parametrize("family", FAMILIES)
def test_plan_prints_the_command_that_it_covers(cli, family):
    np.save("in.npy", np.ones((2, 3000), np.float32))
    printed = cli.json(f"plan --points 5 --eps 0.8 --delta 0.2 --features 3000 --family {family}")
    plan = jl.plan(n_points=5, eps=0.8, delta=0.2, n_features=3000, family=family)
    assert cli.json(printed["command"].removeprefix("jlsketch"))["map"] == plan.build(seed=0).spec


def test_plan_prints_no_command_without_a_proof(cli):
    assert cli.json("plan --points 1000000 --components 2")["command"] is None


def test_a_saved_map_brings_its_steps(cli, X):
    artifact = jl.Artifact(jl.Gaussian(20, 4, seed=3), scale=np.arange(20), normalize=True)
    artifact.save("map.json")
    cli("project in.npy out.npy --map map.json")
    assert_array_equal(np.load("out.npy"), artifact.transform(X))
    assert cli.json("info map.json")["map"] == artifact.map.spec


def test_audit_holds_the_worst_pair_or_a_quantile(cli, X):
    audit = jl.audit(X, jl.SRHT(20, 16, seed=0))
    assert cli.json("audit in.npy -k 16")["max_distortion"] == audit.max_distortion
    eps = (audit.quantile(0.9) + audit.max_distortion) / 2
    assert "above" in cli(f"audit in.npy -k 16 --eps {eps} --save-map map.json", status=1).out
    assert not Path("map.json").exists()
    cli(f"audit in.npy -k 16 --eps {eps} --quantile 0.9 --save-map map.json")
    assert jl.Artifact.load("map.json").baseline == audit.baseline


def test_audit_by_slice(cli, X):
    np.savez("a.npz", X=X, kind=["a"] * 10 + ["b"] * 40)
    assert cli.json("audit a.npz -k 8 --slices kind")["by_slice"]["a"]["n_pairs"] == 45
    assert "it has 'kind'" in cli.refuses("audit a.npz -k 8 --slices sort")


def test_monitor_raises_the_alarm(cli, X):
    cli("audit in.npy -k 8 --save-map map.json")
    assert cli.json("monitor in.npy --map map.json", status=3)["status"] == "inconclusive"
    hidden = np.linalg.svd(jl.SRHT(20, 8, seed=0).to_dense())[2][8:]
    np.save("new.npy", X[:, :12] @ hidden)
    assert "Alarm" in cli("monitor new.npy --map map.json --report a.html", status=1).out
    assert "Alarm" in Path("a.html").read_text("utf-8")


def test_monitor_watches_a_saved_index(cli):
    X = np.random.default_rng(0).standard_normal((900, 40))
    for name, rows in {"old": X[:600], "new": X[600:], "moved": X[600:] + 1}.items():
        np.save(name, rows)
    cli("index build old.npy -o index")
    assert cli.json("monitor new.npy --index index --queries new.npy")["recall"]["recall"] > 0.98
    assert "mean has moved" in cli("monitor moved.npy --index index", status=1).out
    cli("tune old.npy --recall 0.5 -k 24 --seed 0 --save-map map.json")
    cli("monitor new.npy --map map.json --queries new.npy", status=3)
    cli("monitor new.npy --map map.json --queries new.npy --corpus old.npy")
    assert "Use the map" in cli("tune old.npy --eps 0.9 --at-rows 9000").out


def test_audit_never_passes_the_worst_pair_on_a_sample(cli, X):
    out = cli("audit in.npy -k 8 --eps 99 --max-pairs 100 --save-map map.json", status=3).out
    assert "only more pairs can decide" in out
    assert not Path("map.json").exists()


def test_tune_saves_only_a_map_that_meets_the_target(cli):
    X = np.random.default_rng(0).standard_normal((400, 30))
    names = [f"f{i}" for i in range(30)]
    np.savetxt("a.csv", X[:300], delimiter=",", header=",".join(names), comments="")
    np.savetxt("q.csv", X[300:, ::-1], delimiter=",", header=",".join(names[::-1]), comments="")
    common = "tune a.csv --queries q.csv --recall 0.8 --family srht --seed 0 --save-map map.json"
    assert "No map meets" in cli(f"{common} -k 1", status=1).out
    assert not Path("map.json").exists()
    result = cli.json(f"{common} -k 24")
    expected = jl.tune(X[:300], X[300:], recall=0.8, families="srht", seeds=0, dimensions=24)
    assert result["choice"]["recall"]["recall"] == expected.choice.recall.recall
    assert jl.Artifact.load("map.json").feature_names == tuple(names)
    assert cli.json("monitor a.csv --map map.json --queries q.csv")["recall"]["n_queries"] == 100
    held_out = cli.json("tune a.csv --holdout 70 --recall 0.5 -k 24 --seed 0")
    assert held_out["choice"]["recall"]["n_queries"] == 70


def test_info(cli):
    assert cli.json("info") == jl.info()
    assert jl.info()["isa"] in cli("info").out


@pytest.mark.usefixtures("X")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("projekt", "projekt"),
        ("project missing.npy out.npy -k 8", "missing.npy"),
        ("project in.npy out.npy", "--components"),
        ("project in.npy out.npy -k 0", "--components"),
        ("project in.npy out.csv -k 8", ".parquet"),
        ("project in.npy nowhere/out.npy -k 8", "nowhere"),
        ("project in.npy out.npy -k 8 --nonzeros 2", "--nonzeros does not apply"),
        ("project in.npy out.npy -k 8 --family achlioptas --density 1/0", "--density"),
        ("project in.npy out.npy -k 8 --column a", "named columns"),
        ("project in.npy out.npy --map map.json --seed 1", "leave out --seed"),
        ("project in.npy out.npy --map map.json", "expected 21 features, found 20"),
        ("project in.npy out.npy --map in.npy", "not an artifact"),
        ("project map.json out.npy -k 8", "it is one JSON value"),
        ("project in.npy in.npy out.npy -k 8", "name the output with -o"),
        ("project in.npy out.fvecs -k 8 --dtype float16", "holds only float32"),
        ("plan --eps 0.1", "--points"),
        ("plan --points 9 --eps 2", "eps"),
        ("audit in.npy -k 8 --eps nan", "--eps"),
        ("tune in.npy", "--recall, --eps or both"),
        ("monitor in.npy --map map.json", "no baseline"),
    ],
)
def test_a_mistake_is_one_line(cli, line, message):
    jl.Artifact(jl.SRHT(21, 8, seed=0)).save("map.json")
    assert message in cli.refuses(line)


@pytest.mark.parametrize(
    "command",
    ["", "plan", "project", "audit", "tune", "monitor", "index", "search", "pairs", "info"],
)
def test_help_has_examples(cli, command):
    assert re.search(rf"Examples:\n +jlsketch {command}", cli(f"{command} --help").out)


@pytest.mark.parametrize(
    ("absent", "status", "errors"),
    [
        ("scipy pyarrow sklearn tqdm tabulate", 0, ""),
        ("click", 2, r'.*pip install "\.\[cli\]".*\n'),
    ],
)
def test_help_needs_click_alone(absent, status, errors):
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent.split()}));"
        "from jlsketch.cli import main; sys.exit(main(['--help']))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == status
    assert re.fullmatch(errors, done.stderr)


def test_the_manual_runs(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text("utf-8")
    script = 'python() { "$PYTHON" "$@"; }; jlsketch() { python -m jlsketch "$@"; }\n'
    script += "".join(re.findall(r"```sh\n(.*?)```", manual, re.DOTALL))
    environment = os.environ | {"PYTHON": sys.executable}
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, check=True)
    assert {"audit.html", "memo.html", "parts.json"} <= {path.name for path in tmp_path.iterdir()}
