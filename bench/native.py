"""Times calls from C++, through the library inside the installed package."""

import subprocess
import time
from pathlib import Path

import jlsketch as jl

from .harness import PAUSE_SECONDS


def build_timer(folder):
    """Builds bench/cpp, and returns a function from its arguments to the seconds of one call."""
    source = Path(__file__).parent / "cpp"
    options = [f"-Djlsketch_DIR={jl.get_cmake_dir()}", "-DCMAKE_BUILD_TYPE=Release"]
    for arguments in (["-S", source, "-B", folder, *options], ["--build", folder]):
        subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL)

    def seconds(*arguments):
        time.sleep(PAUSE_SECONDS)
        return float(subprocess.check_output([folder / "timer", *map(str, arguments)]))

    return seconds
