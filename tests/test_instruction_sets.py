"""The instruction set is fixed at import, so each one runs the contract suite in a new process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import jlsketch as jl


def python(isa, *arguments):
    environment = {**os.environ, "JLSKETCH_ISA": isa}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("isa", sorted({*jl.info()["available_isas"]} - {jl.info()["isa"]}))
def test_contract(isa):
    assert python(isa, "-c", "import jlsketch; print(jlsketch.info()['isa'])").stdout.strip() == isa
    suite = python(
        isa, "-m", "pytest", "-qx", "--tb=short", str(Path(__file__).parent / "contract")
    )
    assert suite.returncode == 0, suite.stdout


def test_a_missing_instruction_set_is_a_clear_error():
    missing = "sse2" if jl.info()["isa"] == "neon" else "neon"
    error = python(missing, "-c", "import jlsketch").stderr
    assert f"JLSKETCH_ISA is '{missing}', but this CPU runs only: " in error
    assert ", ".join(jl.info()["available_isas"]) in error


def test_info():
    info = jl.info()
    assert info.keys() == {"version", "isa", "available_isas", "threads"}
    assert info["isa"] == os.environ.get("JLSKETCH_ISA", info["available_isas"][-1])
    assert info["version"] == jl.__version__
