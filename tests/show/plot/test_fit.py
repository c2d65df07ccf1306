"""The plot of a fit shows the right things, and shows them whole."""

import subprocess
import sys
from xml.etree import ElementTree

import awkward_fits as awkward
import matplotlib
import numpy as np
import pytest
from drawn import assert_tidy, curves, key_of, points_of
from matplotlib import dates
from matplotlib.figure import Figure
from scipy import stats

import snugfit as sf
from snugfit.show.plot import figure_bytes, plot_fit


@pytest.mark.parametrize("maker", awkward.ALL, ids=lambda maker: maker.__name__)
def test_awkward_fits_are_tidy_with_every_point_in_view(maker):
    fit = awkward.made(maker)
    figure = plot_fit(fit)
    assert_tidy(figure)
    low, high = figure.axes[0].get_ylim()
    assert low < fit.data.y.min() <= fit.data.y.max() < high


@pytest.mark.parametrize("maker", [awkward.narrow_peak, awkward.hundred_periods, awkward.decades, awkward.zero_dose])
def test_drawn_curve_is_within_half_a_pixel_of_the_model(maker):
    fit = maker()
    ax = plot_fit(fit, band=None).axes[0]
    drawn = ax.transData.transform(curves(ax)[0].get_xydata())
    across = np.linspace(drawn[0, 0], drawn[-1, 0], 400_001)[1:-1]
    x = ax.transData.inverted().transform(np.column_stack([across, across]))[:, 0]
    true = ax.transData.transform(np.column_stack([x, fit.predict(x)]))[:, 1]
    assert np.abs(np.interp(across, *drawn.T) - true).max() < 0.5


def test_no_line_joins_the_two_sides_of_a_pole():
    ax = plot_fit(awkward.pole()).axes[0]
    y = curves(ax)[0].get_ydata()
    assert not (y[:-1] * y[1:] < 0).any()
    assert ax.get_ylim()[1] < 5


@pytest.mark.parametrize(
    ("maker", "scales"),
    [
        (awkward.decades, ("log", "log")),
        (awkward.zero_dose, ("symlog", "linear")),
        (awkward.dense, ("linear", "linear")),
        (awkward.counts, ("linear", "linear")),
    ],
)
def test_log_axes_are_for_data_spread_over_decades(maker, scales):
    ax = plot_fit(maker(), band=None).axes[0]
    assert (ax.get_xscale(), ax.get_yscale()) == scales


def test_scales_and_range_can_be_chosen():
    ax = plot_fit(awkward.decades(), xscale="linear", yscale="linear").axes[0]
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "linear")
    ax = plot_fit(awkward.left_side(), x_range=(0, 10)).axes[0]
    x, y = curves(ax)[0].get_data()
    assert (x[0], x[-1]) == (0, 10) and ax.get_ylim()[1] > y[-1]
    assert_tidy(plot_fit(awkward.counts(), yscale="log"))


def test_dates_stay_dates():
    ax = plot_fit(awkward.dates()).axes[0]
    assert str(dates.num2date(points_of(ax)[0, 0]).date()) == "2024-03-01"
    assert "for x (days since 2024-03-01)" in key_of(ax)


def test_band_and_residuals_are_those_of_the_fit():
    x, y = np.arange(6.0), np.array([0.1, 1.2, 1.8, 3.3, 3.9, 5.0])
    fit = sf.fit("m*x + c", x, y)
    main, lower = plot_fit(fit, band="prediction").axes
    line = stats.linregress(x, y)
    residuals = y - line.intercept - line.slope * x
    assert points_of(lower)[:, 1] == pytest.approx(residuals)
    outline = main.collections[0].get_paths()[0].vertices
    assert np.unique(outline[outline[:, 0] == 5, 1]) == pytest.approx(fit.band(5, kind="prediction"))
    assert outline[:, 1].max() < main.get_ylim()[1]


def test_error_bars_names_and_parameters():
    fit = awkward.both_errors()
    main, lower = plot_fit(fit).axes
    vertical, horizontal = (line.get_xydata() for line in main.lines[:2])
    assert np.diff(vertical[:2], axis=0)[0] == pytest.approx([0, 0.3])
    assert np.diff(horizontal[:2], axis=0)[0] == pytest.approx([0.3, 0])
    assert (lower.get_xlabel(), main.get_ylabel(), lower.get_ylabel()) == ("Time (s)", "Voltage (V)", "Residual / σ")
    assert any(line.startswith("tau = 2.") and "±" in line for line in key_of(main))


def test_segments_add_up_to_the_sum_of_squares():
    fit = awkward.left_side()
    ax = plot_fit(fit, segments=True).axes[0]
    ends = ax.lines[-1].get_ydata().reshape(-1, 3)
    assert np.sum((ends[:, 0] - ends[:, 1]) ** 2) == pytest.approx(fit.ssr)


def test_components_are_peaks_on_their_baseline():
    fit = awkward.two_peaks()
    ax = plot_fit(fit).axes[0]
    assert key_of(ax)[3:6] == ["term 1", "term 2", "baseline"]
    (x, y), p = ax.lines[-3].get_data(), fit.params
    assert y == pytest.approx(p["a"] * awkward.peak(x, p["p"], p["s"]) + p["m"] * x + p["c"])
    assert not any("term" in line for line in key_of(plot_fit(awkward.zero_dose()).axes[0]))


def test_trouble_is_marked():
    assert plot_fit(awkward.made(awkward.undetermined)).axes[0].get_title().startswith("undetermined")
    ax = plot_fit(awkward.outliers()).axes[0]
    (hollow,) = [line for line in ax.lines if line.get_markerfacecolor() == "white"]
    assert {5, 16, 27} <= set(hollow.get_xdata()) == set(awkward.outliers().down_weighted)


def test_every_group_has_its_own_look():
    ax = plot_fit(awkward.fifty_groups()).axes[0]
    assert len({(line.get_color(), line.get_marker()) for line in ax.lines if line.get_marker()}) == 50
    assert "run 49" in key_of(ax)


def test_several_predictors_give_observed_against_predicted():
    fit = awkward.several_predictors()
    expected = np.column_stack([fit.data.y - fit.residuals, fit.data.y])
    assert points_of(plot_fit(fit).axes[0]) == pytest.approx(expected)


def test_a_density_counts_every_point_and_keeps_files_small():
    figure = plot_fit(awkward.dense(200_000), band=None)
    assert [ax.collections[0].get_array().sum() for ax in figure.axes] == [200_000] * 2
    assert len(figure_bytes(figure, "svg")) < 500_000


def test_names_stay_text():
    figure = plot_fit(awkward.hostile_groups())
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        written = set(ElementTree.fromstring(figure_bytes(figure, "svg")).itertext())
    assert {"$\\bad_$", "_leading", "<b>x</b>"} <= written
    assert figure_bytes(figure, "pdf").startswith(b"%PDF") and figure_bytes(figure, "png").startswith(b"\x89PNG")


def test_fits_share_a_callers_axes():
    figure = Figure()
    ax = figure.add_subplot(xlabel="mine")
    assert plot_fit(awkward.left_side(), ax, label="_one", parameters=False) is figure
    plot_fit(awkward.outliers(), ax, label="$two", parameters=False)
    assert figure.axes == [ax] and ax.get_xlabel() == "mine"
    assert len({line.get_color() for line in curves(ax)}) == 2
    assert ax.get_xlim()[1] > 29 and "_one" in key_of(ax)[0] and key_of(ax)[1] == "\\$two"
    assert figure_bytes(figure, "png")


def test_a_callers_limits_hold_and_automatic_ones_stay_automatic():
    ax = Figure().add_subplot(xlim=(6, 2))
    plot_fit(awkward.pole(), ax)
    assert ax.get_xlim() == (6, 2) and 3 < ax.get_ylim()[1] < 5
    ax.plot([3], [50])
    assert ax.get_ylim()[1] > 50


@pytest.mark.parametrize("option", [{"band": "wide"}, {"xscale": "lg"}, {"x_range": (2, 2)}, {"level": 95}])
def test_bad_options_are_named(option):
    with pytest.raises(sf.InputError, match=next(iter(option))):
        plot_fit(awkward.left_side(), **option)


def test_pyplot_is_used_only_by_those_who_use_it():
    script = """
import sys, matplotlib, snugfit
from snugfit.show.plot import figure_bytes, plot_fit, shown
fit, settings = snugfit.fit("m*x + c", [1, 10, 100, 1000], [2, 4, 5, 9]), dict(dict.items(matplotlib.rcParams))
figure = shown(plot_fit(fit))
assert figure._repr_mimebundle_()[0]["image/png"].startswith(b"\\x89PNG")
assert "matplotlib.pyplot" not in sys.modules and dict(dict.items(matplotlib.rcParams)) == settings
assert matplotlib.mathtext.MathTextParser._parser is None
from matplotlib import pyplot
pyplot.switch_backend("agg")
own = pyplot.figure()
figures = [shown(plot_fit(fit, residuals=False)) for _ in range(3)]
assert pyplot.gcf() is figures[-1] and len(pyplot.get_fignums()) == 2 and pyplot.fignum_exists(own.number)
assert figure_bytes(figures[0], "png")
"""
    done = subprocess.run([sys.executable, "-W", "error", "-c", script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_hundreds_of_groups_share_fifty_looks_and_keep_every_point():
    x, group = np.tile(np.arange(4.0), 200), np.repeat(np.arange(200), 4)
    fit = awkward.made(lambda: sf.fit("line", x, awkward.noisy(2 * x + group, 0.1), by=group, shared="m"))
    ax = plot_fit(fit).axes[0]
    marked = [line for line in ax.lines if line.get_marker()]
    assert (len(marked), sum(len(line.get_xdata()) for line in marked)) == (50, 800)
    assert "196 to 199" in key_of(ax)


def test_a_plot_says_what_the_fit_says():
    x = np.arange(30.0)
    y = awkward.noisy(2 * x, 1) + np.select([x == 5, x == 9, x == 20], [3.5, -4, 30])
    fit = awkward.made(lambda: sf.fit("m*x + c", x, y, loss="huber", bounds={"c": (1, 2)}))
    ax = fit.plot(x_range=(None, 40)).axes[0]
    (hollow,) = [line for line in ax.lines if line.get_markerfacecolor() == "white"]
    assert hollow.get_xdata().tolist() == fit.down_weighted.tolist()
    assert "c = 1 (at bound)" in key_of(ax)
    assert curves(ax)[0].get_xdata()[[0, -1]] == pytest.approx([0, 40])


def test_a_mistyped_option_is_named():
    with pytest.raises(sf.InputError, match=r"no option 'colour'\. Did you mean 'color'"):
        sf.fit("line", [1, 2, 3], [1, 2, 4]).plot(colour="red")
