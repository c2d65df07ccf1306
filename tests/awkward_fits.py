"""Fits that are hard to draw. Each has its start, so that none depends on the search."""

import warnings

import numpy as np

import snugfit as sf

HOSTILE = ["$\\bad_$", "_leading", "<b>x</b>", "温度 \U0001f600\x07", "a very long name " * 30]


def noisy(y, size, seed=0):
    return y + size * np.random.default_rng(seed).standard_normal(np.shape(y))


def peak(x, centre, width):
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


def both_errors():
    x = np.linspace(0, 10, 15)
    data = {"Time (s)": noisy(x, 0.15, 1), "Voltage (V)": noisy(5 * np.exp(-x / 3), 0.15)}
    return sf.fit("a*exp(-x/tau)", *data, data=data, sigma=0.15, x_sigma=0.15, start=[5, 3])


def narrow_peak():
    x = np.sort(np.r_[np.linspace(0, 1000, 60), np.linspace(700.2, 700.4, 12)])
    return sf.fit("a*exp(-(x-m)**2/(2*s**2)) + c", x, noisy(9 * peak(x, 700.3, 0.03), 0.2), start=[9, 700.3, 0.03, 0])


def hundred_periods():
    x = np.random.default_rng(0).uniform(0, 100, 300)
    return sf.fit("a*sin(w*x)", x, noisy(np.sin(2 * np.pi * x), 0.1), start=[1, 2 * np.pi])


def decades():
    x = np.geomspace(1e-3, 1e5, 25)
    return sf.fit("a*x**b", x, noisy(x**1.5, 0.3 * x**1.5), sigma=0.3 * x**1.5, start=[1, 1.5])


def zero_dose():
    x = np.repeat([0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100], 3)
    return sf.fit("b + t*x**n/(k**n + x**n)", x, noisy(5 + 90 * x / (1 + x), 4), start=[5, 90, 1, 1])


def dates():
    days = np.arange(0, 400, 9)
    return sf.fit("m*x + c", np.datetime64("2024-03-01") + days, noisy(0.01 * days, 0.4))


def huge_offsets():
    x = np.arange(30.0)
    return sf.fit("m*x + c", 1.7123456e9 + x, noisy(9192631770 + 0.002 * x, 0.01))


def tiny_units():
    x = np.linspace(1, 9, 20)
    return sf.fit("a*x**2 + b", x * 1e-9, noisy(x**2, 3) * 1e-31)


def pole():
    x = np.r_[np.linspace(0, 2.7, 12), np.linspace(3.3, 6, 12)]
    return sf.fit("a/(x - p)", x, noisy(1 / (x - 3), 0.1), start=[1, 3.01])


def outliers():
    x = np.arange(30.0)
    return sf.fit("m*x + c", x, noisy(x, 0.7) + 15 * (x % 11 == 5), loss="cauchy")


def counts():
    x = np.linspace(0, 10, 80)
    y = np.random.default_rng(0).poisson(60 * np.exp(-x / 1.5) + 0.5)
    return sf.fit("a*exp(-x/tau) + c", x, y, loss="poisson", start=[60, 1.5, 0.5])


def several_predictors():
    u, v = np.random.default_rng(1).uniform(size=(2, 50))
    return sf.fit("z = a*u + b*v + c", data={"u": u, "v": v, "z": noisy(2 * u - v, 0.1)})


def forty_parameters():
    x, centres = np.linspace(0, 140, 700), range(10, 140, 10)
    formula = " + ".join(f"a{k}*exp(-(x-m{k})**2/(2*s{k}**2))" for k in range(13)) + " + c"
    y = noisy(sum((2 + np.sin(m)) * peak(x, m, 3) for m in centres), 0.05)
    return sf.fit(formula, x, y, start=[*(value for m in centres for value in (2, m, 3)), 0])


def two_peaks():
    x = np.linspace(0, 20, 150)
    y = noisy(5 * peak(x, 8, 1.2) + 3 * peak(x, 11, 1) + 2 + 0.1 * x, 0.15)
    formula = "a*exp(-(x-p)**2/(2*s**2)) + b*exp(-(x-q)**2/(2*t**2)) + m*x + c"
    return sf.fit(formula, x, y, start=[5, 8, 1, 3, 11, 1, 0, 2])


def undetermined():
    x = np.linspace(0, 3, 20)
    return sf.fit("a*exp(b - k*x)", x, noisy(np.exp(-x), 0.03), start=[1, 0, 1], search=False)


def left_side():
    x = np.linspace(1, 5, 12)
    return sf.fit("log(y) = a + b*x", x, np.exp(noisy(1 + x, 0.2)))


def two_points():
    return sf.fit("m*x + c", [1, 2], [3, 5])


def flat():
    return sf.fit("c + 0*x", [2, 2, 2], [7, 7, 7])


def groups(labels=("first", "second", "third")):
    x, sizes = np.tile(np.linspace(0, 8, 10), len(labels)), np.repeat(np.linspace(1, 5, len(labels)), 10)
    y = noisy(sizes * np.exp(-x / 3), 0.08)
    return sf.fit("a*exp(-x/tau)", x, y, by=np.repeat(labels, 10), shared="tau", start=[3, 3])


def fifty_groups():
    return groups([f"run {k}" for k in range(50)])


def hostile_groups():
    return groups(HOSTILE)


def hostile_names():
    data = {HOSTILE[0] + HOSTILE[3]: np.arange(9.0), HOSTILE[2] + HOSTILE[4]: noisy(np.arange(9.0), 1)}
    return sf.fit("_m*x + c", *data, data=data)


def dense(n_points=20_000):
    x = np.linspace(0, 10, n_points)
    return sf.fit("a*exp(-x/tau)", x, noisy(5 * np.exp(-x / 3), 0.3), start=[5, 3])


def made(maker, *arguments):
    with warnings.catch_warnings(action="ignore", category=sf.FitWarning):
        return maker(*arguments)


ALL = [
    *(both_errors, narrow_peak, hundred_periods, decades, zero_dose, dates, huge_offsets, tiny_units, pole, outliers),
    *(counts, several_predictors, forty_parameters, two_peaks, undetermined, left_side, two_points, flat, groups),
    *(fifty_groups, hostile_groups, hostile_names, dense),
]
