"""Families written after the search of many curves had been tuned. Most are simple enough for it to take short cuts."""

import numpy as np
from search_frames import FAR, Family

UNSEEN = {
    "soliton": Family(
        "P/cosh((x - t0)/T)**2 + b", lambda d: [d.sign() * d.Y, d.at(), d.width(0.01, 0.3), d.level()], FAR
    ),
    "derivative line": Family(
        "A*(x - B0)/(1 + ((x - B0)/dB)**2)**2 + c",
        lambda d: [d.sign() * 10 * d.Y / d.L, d.at(), d.width(0.02, 0.2), d.level()],
        FAR,
        least_points=15,
    ),
    "Gumbel peak": Family(
        "A*exp(-(x - mu)/b - exp(-(x - mu)/b)) + c",
        lambda d: [d.Y, d.at(0.15, 0.7), d.width(0.03, 0.2), d.level()],
        100,
        least_points=12,
    ),
    "Weibull rise": Family(
        "top - drop*exp(-(x/lam)**k)", lambda d: [d.level(), d.sign() * d.Y, d.L * d.u(0.15, 0.7), d.log(0.7, 6)]
    ),
    "Fermi edge on a slope": Family(
        "(a + b*(x - EF))/(exp((x - EF)/kT) + 1) + c",
        lambda d: [d.Y, d.u(-1, 1) * d.Y / d.L, d.at(0.3, 0.8), d.width(0.01, 0.08), d.level()],
        100,
        least_points=20,
    ),
    "inversion recovery": Family(
        "M0*(1 - 2*f*exp(-x/T1))", lambda d: [d.Y, d.u(0.6, 1), d.L * d.log(0.05, 1)], decades=2
    ),
    "critical damping": Family(
        "(A + B*x)*exp(-g*x) + c", lambda d: [d.Y, d.u(-15, 15) * d.Y / d.L, d.log(3, 15) / d.L, d.level()]
    ),
    "Maxwell speeds": Family("N*x**2*exp(-x**2/(2*a**2))", lambda d: [d.Y / d.L**2, d.L * d.log(0.1, 0.6)]),
    "Sips isotherm": Family(
        "qm*(K*x)**n/(1 + (K*x)**n) + b*x",
        lambda d: [d.Y, d.log(5, 200) / d.L, d.u(0.5, 2.5), d.u(0, 0.5) * d.Y / d.L],
        decades=3,
        least_points=12,
    ),
    "Malus": Family(
        "I0*cos(k*x - th)**2 + Ib", lambda d: [d.Y, d.omega(1, 8) / 2, d.phase(), d.level()], 10, least_points=16
    ),
    "ringdown on a drift": Family(
        "A*exp(-x/tau)*cos(2*pi*f*x + phi) + b*x + c",
        lambda d: [
            *(d.Y, d.L * d.log(0.1, 2), d.omega(1, 30) / (2 * np.pi), d.phase()),
            *(d.u(-1, 1) * d.Y / d.L, d.level()),
        ],
        least_points=24,
    ),
    "softplus": Family(
        "c + s*log(1 + exp((x - Vt)/w))", lambda d: [d.level(), d.Y, d.at(0.2, 0.7), d.width(0.02, 0.15)], 100
    ),
    "two relaxations": Family(
        "d1*x*t1/(1 + (x*t1)**2) + d2*x*t2/(1 + (x*t2)**2)",
        lambda d: [d.height(), d.log(3, 100) / d.L, d.height(), d.log(300, 3e4) / d.L],
        decades=5,
        least_points=15,
    ),
    "round spot on a plane": Family(
        "N*exp(-((x - x0)**2/sx**2 + (z - z0)**2/0.02)/2) + g*z + c",
        lambda d: [d.Y, d.at(0.2, 0.8), d.width(0.06, 0.2), d.u(1.2, 1.8), d.u(-1, 1) * d.Y, d.level()],
        100,
        least_points=80,
    ),
    "two dips": Family(
        "c - a1/(1 + ((x - f1)/w1)**2) - a2/(1 + ((x - f2)/w2)**2)",
        lambda d: [d.level(), *d.peaks(2)],
        FAR,
        least_points=40,
    ),
    "Pearson VII": Family(
        "H/(1 + ((x - x0)/w)**2*(2**(1/m) - 1))**m + c",
        lambda d: [d.Y, d.at(0.2, 0.8), d.width(0.02, 0.15), d.log(0.8, 5), d.level()],
        100,
        least_points=25,
    ),
}
