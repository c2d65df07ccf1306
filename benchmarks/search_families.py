"""Families of plain formulas with random truths, units and sampling, for the search to be tried on."""

import re
from typing import NamedTuple
from zlib import crc32

import numpy as np
from search_frames import FAR, Family, Frame, named
from search_fresh import FRESH, LAST
from search_unseen import UNSEEN

from snugfit.model.formula import formula_model


def _sum(term: str, n: int) -> str:
    return " + ".join(term.replace("#", str(k)) for k in range(1, n + 1))


GAUSS, LORENTZ = "a#*exp(-(x-m#)**2/(2*s#**2))", "a#/(1 + ((x-m#)/w#)**2)"
DECAY, WAVE = "a#*exp(-x/t#)", "a#*sin(w#*x + p#)"

TUNED = {
    "one peak": Family(
        _sum(GAUSS, 1) + " + c", lambda d: [d.sign() * d.height(), d.at(), d.width(0.002, 0.3), d.level()], FAR
    ),
    "two peaks": Family(_sum(GAUSS, 2) + " + c", lambda d: [*d.peaks(2), d.level()], FAR, least_points=40),
    "three peaks on a line": Family(
        _sum(GAUSS, 3) + " + b*x + c", lambda d: [*d.peaks(3), d.u(-1, 1) * d.Y / d.L, d.level()], 100, least_points=60
    ),
    "five peaks": Family(_sum(GAUSS, 5) + " + c", lambda d: [*d.peaks(5), d.level()], FAR, least_points=100),
    "four Lorentzians": Family(_sum(LORENTZ, 4) + " + c", lambda d: [*d.peaks(4), d.level()], FAR, least_points=80),
    "Lorentzian by area": Family(
        "A*g/((x-m)**2 + g**2)/pi + c", lambda d: [d.Y * d.L * 0.1, d.width(0.005, 0.2), d.at(), d.level()], FAR
    ),
    "decay": Family(_sum(DECAY, 1) + " + c", lambda d: [d.sign() * d.height(), d.width(0.03, 2), d.level()]),
    "two decays": Family(_sum(DECAY, 2) + " + c", lambda d: [*d.decays(2), d.level()], least_points=20),
    "three decays": Family(_sum(DECAY, 3), lambda d: d.decays(3), least_points=40),
    "growth": Family(
        "a*exp(b*x)", lambda d: named(b=d.sign() * d.log(0.3, 5) / d.L)(lambda b: [d.Y * np.exp(-b * d.x0), b]), 40
    ),
    "growth, all in the exponent": Family(
        "exp(a + b*x) + c",
        lambda d: named(b=d.sign() * d.log(1, 8) / d.L)(lambda b: [np.log(d.Y) - b * d.at(), b, d.level()]),
        FAR,
    ),
    "stretched decay": Family(
        "a*exp(-(x/t)**b) + c", lambda d: [d.height(), d.width(0.1, 0.6), d.log(0.4, 3), d.level()]
    ),
    "sine": Family(_sum(WAVE, 1) + " + c", lambda d: [*d.waves(1), d.level()], FAR),
    "sine by period": Family(
        "a*cos(2*pi*(x - x0)/T) + b*x + c",
        lambda d: [d.height(), d.at(), 2 * np.pi / d.omega(), d.u(-3, 3) * d.Y / d.L, d.level()],
        FAR,
        least_points=12,
    ),
    "two sines": Family(_sum(WAVE, 2) + " + c", lambda d: [*d.waves(2), d.level()], 100, least_points=30),
    "three sines": Family(_sum(WAVE, 3), lambda d: d.waves(3), 100, least_points=50),
    "damped sine": Family(
        "a*exp(-k*x)*cos(2*pi*f*x + p) + c",
        lambda d: [d.height(), d.log(0.5, 8) / d.L, d.omega(2) / (2 * np.pi), d.phase(), d.level()],
        least_points=20,
    ),
    "logistic": Family(
        "a/(1 + exp(b - k*x)) + c",
        lambda d: named(k=d.sign() / d.width(0.01, 0.2))(lambda k: [d.height(), k * d.at(), k, d.level()]),
        FAR,
    ),
    "two steps": Family(
        "a*tanh((x-m)/w) + b*erf((x-n)/v) + c",
        lambda d: [
            d.height(),
            d.at(),
            d.width(0.01, 0.1),
            d.sign() * d.height(),
            d.at(),
            d.width(0.01, 0.1),
            d.level(),
        ],
        FAR,
        least_points=30,
    ),
    "Gompertz": Family("a*exp(-b*exp(-k*x))", lambda d: [d.Y, d.log(2, 100), d.log(4, 20) / d.L]),
    "dose-response": Family(
        "lo + (hi - lo)/(1 + (x/e)**h)",
        lambda d: [d.level(), d.level(), d.L * d.log(1e-4, 0.1), d.sign() * d.log(0.5, 4)],
        decades=5,
    ),
    "Hill": Family("v*x**n/(K**n + x**n)", lambda d: [d.Y, d.log(0.7, 5), d.L * d.log(0.05, 0.7)]),
    "substrate inhibition": Family(
        "V*x/(Km + x + x**2/Ki)", lambda d: [d.Y, d.L * d.log(0.003, 0.1), d.L * d.log(0.05, 1)], decades=3
    ),
    "rational 2/2": Family(
        "(a + b*x + c*x**2)/(1 + d*x + e*x**2)",
        lambda d: named(r=d.log(1, 8) / d.L)(
            lambda r: [d.u(-1, 1) * d.Y, d.u(-1, 1) * d.Y * r, d.u(-1, 1) * d.Y * r * r, d.u(-1.8, 3) * r, r * r]
        ),
        least_points=12,
    ),
    "reciprocal line": Family("1/(a + b*x)", lambda d: [(d.log(0.03, 3) - d.x0 / d.L) / d.Y, 1 / (d.L * d.Y)], 100),
    "power law": Family(
        "a*x**b + c", lambda d: named(b=d.sign() * d.log(0.3, 4))(lambda b: [d.Y / d.L**b, b, d.level()]), decades=1.5
    ),
    "critical power": Family(
        "a*(xc - x)**b",
        lambda d: named(b=d.sign() * d.log(0.2, 2))(lambda b: [d.Y / d.L**b, d.x0 + d.L * (1 + d.log(0.005, 0.5)), b]),
        FAR,
    ),
    "hinge": Family(
        "c + a*x + b*max(x - x0, 0)",
        lambda d: [d.level(), d.u(-1, 1) * d.Y / d.L, d.sign() * 2 * d.height() / d.L, d.at()],
        FAR,
    ),
    "jump": Family("where(x < x0, a, b)", lambda d: [d.at(), d.level(), d.level()], FAR),
    "resonance": Family(
        "A/sqrt((w0**2 - x**2)**2 + (g*x)**2)", lambda d: [d.Y * d.L**2, d.at(0.2, 0.8), d.width(0.01, 0.3)]
    ),
    "Planck": Family("a/(x**5*(exp(b/x) - 1))", lambda d: [d.Y * d.L**5, d.L * d.log(0.5, 3)], decades=1.3),
    "two variables": Family(
        "a*x**b*exp(-E/z) + c",
        lambda d: named(b=d.log(0.3, 3))(lambda b: [d.Y / d.L**b, b, d.log(1, 8), d.level()]),
        least_points=12,
    ),
    "square wave": Family(
        "a*sign(sin(w*x + p)) + c", lambda d: [d.Y, d.omega(1, 10), d.phase(), d.level()], 10, least_points=100
    ),
    "unlike peaks": Family(
        "a*exp(-k*x) + b*exp(-(x-m)**2/w) + e*g**2/((x-n)**2 + g**2)",
        lambda d: [
            3 * d.Y,
            d.log(1, 5) / d.L,
            d.height(),
            d.at(),
            d.width(0.01, 0.05) ** 2,
            d.height(),
            d.width(0.01, 0.05),
            d.at(),
        ],
        least_points=80,
    ),
    "Sellmeier": Family(
        "sqrt(1 + B1*x**2/(x**2 - C1) + B2*x**2/(x**2 - C2))",
        lambda d: [1, (d.L * d.u(0.03, 0.08)) ** 2, 1, (d.L * d.u(2, 5)) ** 2],
        decades=0.9,
        least_points=15,
    ),
}
# These were written after the search had been tuned on the first 32 above; docs/search.md has their first score.
HELD_OUT = {
    "tailed peak": Family(
        "A*l/2*exp(l/2*(2*m + l*s**2 - 2*x))*erfc((m + l*s**2 - x)/(sqrt(2)*s)) + c",
        lambda d: named(s=d.width(0.02, 0.08))(lambda s: [d.Y * s, d.log(0.3, 2) / s, d.at(0.2, 0.6), s, d.level()]),
        100,
        least_points=20,
    ),
    "Voigt doublet": Family(
        "a*voigt(x - m, s, g) + b*voigt(x - m - d, s, g) + c",
        lambda d: [
            d.height() * d.L / 10,
            d.at(0.2, 0.5),
            d.width(0.01, 0.04),
            d.width(0.01, 0.04),
            d.height() * d.L / 10,
            d.width(0.05, 0.4),
            d.level(),
        ],
        FAR,
        least_points=50,
    ),
    "log-normal": Family(
        "a/x*exp(-(log(x) - mu)**2/(2*s**2))",
        lambda d: named(m=d.L * d.log(0.003, 0.3))(lambda m: [d.Y * m, np.log(m), d.log(0.3, 1.5)]),
        decades=3,
        least_points=12,
    ),
    "Fano": Family(
        "a*(q + (x - e)/g)**2/(1 + ((x - e)/g)**2) + c",
        lambda d: [d.height(), d.sign() * d.log(0.3, 5), d.at(), d.width(0.01, 0.1), d.level()],
        FAR,
        least_points=20,
    ),
    "single slit": Family(
        "a*(sin(k*(x - m))/(k*(x - m)))**2 + c",
        lambda d: [d.Y, 1 / d.width(0.01, 0.1), d.at(0.3, 0.7), d.level()],
        100,
        least_points=30,
    ),
    "beats": Family(
        "a*cos(w1*x + p1)*cos(w2*x + p2) + c",
        lambda d: [d.Y, d.omega(8, 60) * 0.7, d.phase(), d.omega(0.7, 4), d.phase(), d.level()],
        least_points=50,
    ),
    "chirp": Family(
        "a*sin(p + w*x + r*x**2)",
        lambda d: named(w=d.omega(2, 20) / 2)(lambda w: [d.Y, d.phase(), w, d.u(0.05, 0.5) * w / d.L]),
        least_points=40,
    ),
    "harmonics": Family(
        "c + a1*sin(w*x) + b1*cos(w*x) + a2*sin(2*w*x) + b2*cos(2*w*x) + a3*sin(3*w*x)",
        lambda d: [d.level(), d.u(-1, 1) * d.Y, d.omega(3) / 3, *(d.u(-1, 1) * d.Y for _ in range(4))],
        100,
        least_points=30,
    ),
    "wave packet": Family(
        "a*exp(-((x - m)/s)**2)*cos(k*(x - m) + p)",
        lambda d: [d.Y, d.at(0.3, 0.7), d.width(0.08, 0.3), d.omega(5), d.phase()],
        FAR,
        least_points=40,
    ),
    "absorption and elimination": Family(
        "D*ka/(ka - ke)*(exp(-ke*x) - exp(-ka*x))", lambda d: [d.Y, d.log(8, 50) / d.L, d.log(1, 5) / d.L]
    ),
    "population": Family("K/(1 + (K - N0)/N0*exp(-r*x))", lambda d: [d.Y, d.Y * d.log(1e-3, 0.2), d.log(5, 20) / d.L]),
    "tight binding": Family(
        "f0 + f*((P + x + K) - sqrt((P + x + K)**2 - 4*P*x))/(2*P)",
        lambda d: [d.level(), d.Y, d.L * d.log(0.1, 0.5), d.L * d.log(0.005, 0.1)],
        least_points=10,
    ),
    "five-parameter logistic": Family(
        "d + (a - d)/(1 + 10**(h*(log10(x) - m)))**s",
        lambda d: [d.level(), d.level(), d.sign() * d.log(0.7, 3), np.log10(d.L) - d.u(1.5, 3.5), d.log(0.3, 3)],
        decades=5,
        least_points=12,
    ),
    "Vogel-Fulcher": Family(
        "exp(A + B/(x - T0))",
        lambda d: named(gap=d.L * d.log(0.2, 2))(lambda gap: [np.log(d.Y), gap * d.log(1, 10), d.x0 - gap]),
        10,
    ),
    "Morse": Family(
        "D*(1 - exp(-a*(x - r)))**2 + E", lambda d: [d.Y, d.log(2, 8) / d.L, d.at(0.08, 0.25), d.level()], 3
    ),
    "delayed rise": Family(
        "where(x < t0, c, c + a*(1 - exp(-(x - t0)/tau)))",
        lambda d: [d.at(0.1, 0.6), d.level(), d.sign() * d.Y, d.width(0.03, 0.4)],
        FAR,
        least_points=15,
    ),
    "three segments": Family(
        "c + a*x + b*abs(x - u) + e*abs(x - v)",
        lambda d: [
            d.level(),
            d.u(-1, 1) * d.Y / d.L,
            d.sign() * d.height() / d.L,
            d.at(0.15, 0.45),
            d.sign() * d.height() / d.L,
            d.at(0.55, 0.85),
        ],
        100,
        least_points=20,
    ),
    "broken power law": Family(
        "A*(x/xb)**(-p)*(1 + (x/xb)**2)**((p - q)/2)",
        lambda d: [d.Y, d.L * d.log(0.03, 0.3), d.u(-2, 0.3), d.u(0.8, 3)],
        decades=2,
        least_points=12,
    ),
    "diffusion correlation": Family(
        "G/((1 + x/t)*sqrt(1 + x/(25*t)))*(1 + T*exp(-x/u)) + c",
        lambda d: [d.Y, d.L * d.log(1e-3, 0.03), d.log(0.1, 0.6), d.L * d.log(1e-5, 1e-4), d.level()],
        decades=6,
        least_points=30,
    ),
    "spot": Family(
        "a*exp(-(x - m)**2/(2*s**2) - (z - n)**2/(2*t**2)) + c",
        lambda d: [d.Y, d.at(0.2, 0.8), d.width(0.05, 0.2), d.u(1.2, 1.8), d.log(0.05, 0.2), d.level()],
        100,
        least_points=100,
    ),
}
FAMILIES = TUNED | HELD_OUT | FRESH | LAST


class Case(NamedTuple):
    formula: str
    data: dict[str, np.ndarray]
    truth: dict[str, float]


def simulate(name: str, seed: int, most_points: int = 100_000, *, counts: bool = False) -> Case:
    """One data set: half have uneven x, one in ten is long, and the noise is 0.1% to 10% of the curve's spread.

    For `counts`, y is drawn from Poisson's distribution, or is NaN if the curve cannot be its mean.
    """
    family, rng = UNSEEN.get(name) or FAMILIES[name], np.random.default_rng([crc32(name.encode()), seed])
    low, high = (1000, most_points) if rng.random() < 0.1 else (family.least_points, 1000)
    frame = Frame(rng, n_points := round(low * (high / low) ** rng.random()), family.offset, counts)
    shares = np.sort(rng.random(n_points)) if rng.random() < 0.5 else np.linspace(0, 1, n_points)
    x = frame.L * 10 ** (family.decades * (shares - 1)) if family.decades else frame.x0 + frame.L * shares
    data = {"x": x, "z": rng.uniform(1, 2, n_points)} if re.search(r"\bz\b", family.formula) else {"x": x}
    model, truth = formula_model(family.formula, tuple(data)), family.truth(frame)
    clean = model.values(np.array([truth]), np.array([*data.values()]))[0]
    data["y"] = clean + rng.normal(size=n_points) * max(clean.std(), 1e-9 * np.abs(clean).max()) * frame.log(1e-3, 0.1)
    if counts:
        data["y"] = rng.poisson(clean) if clean.min() >= 0 and 3 < clean.max() < 1e9 else clean * np.nan
    return Case(f"y = {family.formula}", data, dict(zip(model.params, truth, strict=True)))
