"""The tutorial's notebook is its page, and runs in an empty folder."""

import runpy

import nbformat
from reference import ROOT

NOTEBOOK = ROOT / "docs" / "tutorial.ipynb"


def test_notebook_is_the_page():
    make = runpy.run_path(ROOT / "docs" / "make_notebook.py")
    expected = make["notebook"](make["PAGE"].read_text(encoding="utf-8"))
    assert NOTEBOOK.read_text(encoding="utf-8") == expected, "run python docs/make_notebook.py"


def test_notebook_is_valid_and_gives_the_figures_in_its_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    notebook, names = nbformat.read(NOTEBOOK, as_version=4), {}
    nbformat.validate(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
    names["plt"].close("all")
    text = "".join(cell.source for cell in notebook.cells)
    assert f"here −{-names['line'].corr[0, 1]:.2f}" in text
    assert f"$R^2$ is {names['wrong'].r_squared:.2f}" in text
