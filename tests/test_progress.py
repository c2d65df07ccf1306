import sys

import pytest

from snugfit import progress as module


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_sees_the_outermost_bar(is_terminal, monkeypatch, capsys):
    monkeypatch.setattr(module, "_PATIENCE", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with module.progress(4, "Outer") as outer, module.progress(2, "Inner") as inner:
        inner(1)
        outer(1)
    shown = capsys.readouterr().err
    assert ("Outer [######" in shown and "25%" in shown) if is_terminal else not shown
    assert "Inner" not in shown
