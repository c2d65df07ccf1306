"""Many curves from long and wide tables, in Python and from the command."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import snugfit as sf
from snugfit.cli.main import run


def long_table(n_groups=40):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(n_groups)[::-1], rng.integers(8, 90, n_groups))
    t = rng.uniform(0, 10, len(group))
    signal = (2 + group) * np.exp(-t / 3) + rng.normal(0, 0.05, len(t))
    return pd.DataFrame({"plate": group // 10, "well": [f"w{g % 10}" for g in group], "t": t, "signal": signal})


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("model", ["signal = a*exp(-t/tau)", lambda t, a, tau: a * np.exp(-t / tau)])
def test_groups_of_unequal_length(model, shuffled):
    table = long_table().sample(frac=1, random_state=0) if shuffled else long_table()
    fits = sf.fit_many(model, y="signal", data=table, by=["plate", "well"])
    frame = fits.to_frame()
    for place, (key, rows) in enumerate(table.groupby(["plate", "well"], sort=False)):
        fit = sf.fit("a*exp(-x/tau)", rows.t, rows.signal, start=[10, 3])
        assert frame.row(place)[:2] == key
        assert frame["tau"][place] == pytest.approx(fit.params["tau"], abs=2e-3 * fit.stderr["tau"])
        assert frame["n_points"][place] == len(rows)
    np.testing.assert_array_equal(fits[f"{key[0]}, {key[1]}"].data.x[0], rows.t)


def test_small_and_missing_groups_keep_their_rows():
    table = {"g": ["a", "a", "a", "b", "c", "c", None], "x": [0, 1, 2, 0, 0, 1, 5], "y": [1, 3, 5.1, 1, None, None, 1]}
    with pytest.warns(sf.FitWarning, match="too_few_points.*b and c.*2 points.*missing value of g"):
        fits = sf.fit_many("m*x + c", data=table, by="g")
    assert fits.labels == ("a", "b", "c")
    np.testing.assert_allclose(fits.params["m"], [2.05, np.nan, np.nan])
    assert [fit.n_points for fit in fits] == [3, 1, 0]


def test_values_by_label_are_matched_to_their_groups():
    table = long_table(10)
    levels = table.groupby("well").signal.min()
    fits = sf.fit_many("a*exp(-x/tau) + c", "t", "signal", data=table, by="well", fixed={"c": levels})
    assert dict(zip(fits.labels, fits.params["c"], strict=True)) == levels.to_dict()


def test_a_wide_table_has_a_curve_in_each_column():
    table = {"time": [0, 1, 2, 3], "A1": [0, 1, 2, 3.0], "A2": [1, 3, 5, 7.0], "e1": [1.0] * 4, "e2": [2.0] * 4}
    fits = sf.fit_many("m*x + c", "time", ["A1", "A2"], data=table, sigma=["e1", "e2"])
    np.testing.assert_allclose([fits.params["m"], fits.stderr["m"]], [[1, 2], np.array([1, 2]) / 5**0.5])
    assert fits["A2"].data.y_label.name == "A2"
    assert sf.fit_many("line", data=table).labels == ("A1", "A2", "e1", "e2")


def test_names_never_collide_in_a_frame():
    frame = sf.fit_many("ssr*x + index", [0, 1, 2], [[1, 3, 5]]).to_frame()
    assert (frame["ssr_"][0], frame["index"][0], frame["index_"][0]) == pytest.approx((2, 1, 0))


def test_the_command_reports_and_writes_every_group(tmp_path, capsys):
    long_table(10).to_csv(path := tmp_path / "long.csv", index=False)
    command = ["fit", str(path), "signal = a*exp(-t/tau)", "--by", "well", "--derive", "half = tau*log(2)"]
    assert run([*command, "--out", str(tmp_path / "fits.parquet"), "--plot", str(tmp_path / "fits.png")]) == 0
    assert "10 fits of" in capsys.readouterr().out
    frame = pl.read_parquet(tmp_path / "fits.parquet")
    np.testing.assert_allclose(frame["half"], 3 * np.log(2), rtol=0.05)
    assert run([*command, "--json"]) == 0
    first = json.loads(capsys.readouterr().out)["fits"][0]
    assert (first["label"], first["params"]["a"]["interval"]) == ("w9", [frame["a_low"][0], frame["a_high"][0]])


def test_the_command_exits_3_if_any_column_fails(tmp_path, capsys):
    (path := tmp_path / "wide.csv").write_text("t,A,B\n0,1,2\n1,2.1,\n2,2.9,\n3,4,\n")
    assert run(["fit", str(path), "--x", "t", "--y", "A", "--y", "B", "--out", str(tmp_path / "out.csv")]) == 3
    assert "too_few_points" in capsys.readouterr().out
    assert pl.read_csv(tmp_path / "out.csv")["m"].to_list() == [pytest.approx(0.98), None]


def test_patterns_choose_columns_and_tuples_choose_groups():
    t = np.arange(5.0)
    wide = {"t": t, "A[1]": t, "A2": 2 * t, "B1": 3 * t, "B*": 4 * t, "note": list("abcde")}
    for y, labels in (("A*", ("A[1]", "A2")), (["*1]", "B*"], ("A[1]", "B*")), ("*", ("A[1]", "A2", "B1", "B*"))):
        assert sf.fit_many("m*x", "t", y, data=wide).labels == labels
    with pytest.raises(sf.InputError, match="no column 'C"):
        sf.fit_many("m*x", "t", "C*", data=wide)
    long = {"plate": [1, 1, 2, 2], "well": list("AAAA"), "x": [1, 2, 1, 2], "y": [1, 2, 3, 6]}
    assert sf.fit_many("y = m*x", data=long, by=["plate", "well"])[2, "A"].params["m"] == pytest.approx(3)


def test_the_report_opens_with_what_was_read(tmp_path):
    (tmp_path / "wells.csv").write_text("# run 7\nwell,t (s),v (mV)\nA,1,2\nA,2,4.1\nB,1,3\nB,2,6.1\n")
    report = repr(sf.fit_many("m*x", 2, 3, data=tmp_path / "wells.csv", by="well"))
    assert all(
        part in " ".join(report.split()) for part in ("4 points used", "1 other line skipped", "t (s)", "v (mV)")
    )


def test_an_empty_well_that_a_pattern_matches_keeps_its_row(tmp_path):
    (path := tmp_path / "plate.csv").write_text("t,A1,A2,A3,\n1,2,,3,\n2,4,,6,\n3,6.1,,9.1,\n")
    with pytest.warns(sf.FitWarning, match="too_few_points"):
        assert sf.fit_many("m*x", "t", "A*", data=path).labels == ("A1", "A2", "A3")
    for y in (None, "*"):
        assert sf.fit_many("m*x", "t", y, data=path).labels == ("A1", "A3")
