"""Times two sides of a job fairly, and lays the results out as Markdown."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

SAMPLE_SECONDS = 0.03
# OpenBLAS and OpenMP threads spin for about 0.1 s after a call, on the other side's cores.
PAUSE_SECONDS = 0.15


@dataclass(frozen=True)
class Race:
    """A job done by both sides. `check` gets both results and raises if either is wrong."""

    job: str
    ours: Callable[[], Any]
    peer_name: str
    peer: Callable[[], Any]
    check: Callable[[Any, Any], object]
    target: float | None = None  # least wanted peer time / our time
    mean: str | None = None  # the geometric mean that this row counts towards
    repeats: int = 5


@dataclass(frozen=True)
class Finished:
    """A race that has been run, perhaps in another process."""

    job: str
    ours: float
    peer_name: str
    peer: float
    ratio: float
    target: float | None = None
    mean: str | None = None


@dataclass(frozen=True)
class Mean:
    """The geometric mean of the ratios of earlier races that name it."""

    name: str
    target: float


@dataclass(frozen=True)
class Figure:
    """A measurement without a peer, such as memory or a latency quantile."""

    job: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None


def seconds_per_call(call: Callable[[], Any]) -> float:
    """The median over one short sample of back-to-back calls, after a pause and a warm-up call."""
    time.sleep(PAUSE_SECONDS)
    start = time.perf_counter()
    call()
    if (first := time.perf_counter() - start) > 1:  # too long for warming up to matter
        return first
    loops, samples = 1, []
    deadline = time.perf_counter() + SAMPLE_SECONDS
    while True:
        start = time.perf_counter()
        for _ in range(loops):
            call()
        end = time.perf_counter()
        if end - start < 2e-4:
            loops *= 4
            continue
        samples.append((end - start) / loops)
        if end > deadline and (len(samples) >= 3 or first > SAMPLE_SECONDS):
            return statistics.median(samples)


def run_race(race: Race) -> tuple[float, float, float]:
    """Our seconds, the peer's seconds, and the median ratio of alternating samples."""
    race.check(race.ours(), race.peer())
    ours, peer = [], []
    for _ in range(race.repeats):
        ours.append(seconds_per_call(race.ours))
        peer.append(seconds_per_call(race.peer))
    ratio = statistics.median(p / o for o, p in zip(ours, peer, strict=True))
    return statistics.median(ours), statistics.median(peer), ratio


def finish(race: Race, jobs: int = 1) -> Finished:
    """Runs a race whose sides each do this many jobs in a call, and gives the times for one."""
    ours, peer, ratio = run_race(race)
    return Finished(
        race.job, ours / jobs, race.peer_name, peer / jobs, ratio, race.target, race.mean
    )


def extra_megabytes(setup: str, statement: str) -> float:
    """How far `statement` raises the peak resident memory of a new process (Linux only).

    `np` and `jl` are imported. If the statement assigns an array to `result`, it is not counted.
    """
    program = f"""
import pathlib, re
import numpy as np
import jlsketch as jl
def status(key):
    text = pathlib.Path("/proc/self/status").read_text()
    return 1024 * int(re.search(key + r":\\s*(\\d+)", text)[1])
result = None
{setup}
pathlib.Path("/proc/self/clear_refs").write_text("5")
before = status("VmRSS")
{statement}
print(status("VmHWM") - before - getattr(result, "nbytes", 0))
"""
    done = subprocess.run([sys.executable, "-c", program], check=True, stdout=subprocess.PIPE)
    return max(0.0, float(done.stdout) / 1e6)


def table(rows: Iterable[Race | Finished | Mean | Figure]) -> Iterator[str]:
    """Measures each row as it comes, and yields its line."""
    yield "| Job | jlsketch | Peer | Peer's time | Ratio | Target |"
    yield "|---|--:|---|--:|--:|---|"
    ratios: dict[str | None, list[float]] = {}
    for row in rows:
        row = finish(row) if isinstance(row, Race) else row
        match row:
            case Finished():
                ratios.setdefault(row.mean, []).append(row.ratio)
                times = [duration(row.ours), row.peer_name, duration(row.peer)]
                cells = [row.job, *times, *_verdict(row.ratio, row.target)]
            case Mean():
                ratio = statistics.geometric_mean(ratios[row.name])
                cells = [
                    f"**Geometric mean, {row.name}**",
                    "",
                    "",
                    "",
                    *_verdict(ratio, row.target),
                ]
            case Figure():
                cells = [row.job, f"{_digits(row.value)} {row.unit}", "", "", "", _limit(row)]
        yield "| " + " | ".join(cells) + " |"


def duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{_digits(seconds / size)} {unit}"


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _verdict(ratio: float, target: float | None) -> list[str]:
    wanted = "" if target is None else f"{target:.3g}x" + _missed(ratio < target)
    return [f"{_digits(ratio)}x", wanted]


def _limit(row: Figure) -> str:
    if row.at_most is not None:
        return f"at most {row.at_most:g}" + _missed(row.value > row.at_most)
    if row.at_least is not None:
        return f"at least {row.at_least:g}" + _missed(row.value < row.at_least)
    return ""


def _missed(missed: bool) -> str:
    return ", **missed**" if missed else ""
