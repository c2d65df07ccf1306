"""How long the first fit on a machine compiles, and what a later one takes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = [sys.executable, "-m", "snugfit", "fit", str(Path(__file__).parents[1] / "examples" / "spectrum.csv")]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        for run in ("first", "second"):
            start, env = time.perf_counter(), os.environ | {"SNUGFIT_CACHE_DIR": cache}
            subprocess.run([*COMMAND, "gaussian + gaussian + line"], env=env, capture_output=True, check=True)
            print(f"{run} run: {time.perf_counter() - start:.1f} s")
