"""The cache of compiled kernels, tried on a copy of the package with two small kernels added."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import snugfit

CALLEE = "from snugfit.kernels.compile import inlined\n@inlined\ndef inner(a):\n    return a + {}\n"
CALLER = (
    "from snugfit.kernels.callee import inner\nfrom snugfit.kernels.compile import kernel\n"
    "@kernel\ndef outer(a: int) -> int:\n    return inner(a)\n"
)
SCRIPT = "import logging; logging.basicConfig(level='INFO'); from snugfit.kernels.caller import outer; print(outer(1))"


@pytest.fixture
def package(tmp_path):
    shutil.copytree(Path(snugfit.__file__).parent, tmp_path / "snugfit", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "snugfit/kernels/callee.py").write_text(CALLEE.format(1))
    (tmp_path / "snugfit/kernels/caller.py").write_text(CALLER)
    return tmp_path


def answer_and_compiled(package, cache="cache"):
    env = os.environ | {"PYTHONPATH": str(package), "SNUGFIT_CACHE_DIR": str(package / cache)}
    done = subprocess.run([sys.executable, "-B", "-c", SCRIPT], env=env, capture_output=True, text=True, check=True)
    return int(done.stdout), "compiling" in done.stderr


def test_a_kernel_compiles_once_until_its_callee_changes_or_its_entry_is_damaged(package):
    before = sorted((package / "snugfit").rglob("*"))
    assert answer_and_compiled(package) == (2, True)
    assert answer_and_compiled(package) == (2, False)
    (package / "snugfit/kernels/callee.py").write_text(CALLEE.format(5))
    assert answer_and_compiled(package) == (6, True)
    for entry in (package / "cache").iterdir():
        entry.write_bytes(entry.read_bytes()[:-100])
    assert answer_and_compiled(package)[0] == 6
    assert sorted((package / "snugfit").rglob("*")) == before


def test_a_cache_that_cannot_be_written_stops_nothing(package):
    (package / "file").touch()
    assert answer_and_compiled(package, "file/cache") == (2, True)


def test_a_new_formula_compiles_nothing(caplog):
    x, y = [1, 2, 3, 4], [1.0, 3.9, 9.1, 16.0]
    snugfit.fit("a*x**b", x, y, start={"a": 1, "b": 2})
    with caplog.at_level("INFO", "snugfit.compile"):
        assert snugfit.fit("a*sinh(b*x) + c*erf(x)", x, y, start={"a": 1, "b": 0.5, "c": 0}).status == "converged"
    assert not caplog.records
