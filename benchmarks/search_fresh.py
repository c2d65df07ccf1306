"""Families spelled as each field spells them, written after the search had been tuned on all the others."""

import numpy as np
from search_frames import FAR, Family, Frame, named


def _chain(d: Frame) -> list[float]:
    slow = d.log(1, 6) / d.L
    return [d.Y, *d.rng.permutation([slow, slow * d.log(1.5, 10)])]


def _unfolding(d: Frame) -> list[float]:
    middle, slope = d.L * d.u(0.3, 0.7), d.log(12, 40) / d.L
    return [d.Y, d.u(-0.2, 0.2) * d.Y / d.L, d.Y * d.log(2, 5), d.u(-0.3, 0.3) * d.Y / d.L, slope * middle, slope]


def _fringes(d: Frame) -> list[float]:
    slit = d.log(3, 8) / d.L
    return [d.Y, slit * d.log(2, 5), d.at(0.35, 0.65), slit, d.Y * d.log(0.01, 1)]


FRESH = {
    "consecutive reactions": Family(
        "A0*k1/(k2 - k1)*(exp(-k1*x) - exp(-k2*x)) + bg", lambda d: [*_chain(d), d.level()]
    ),
    "reaction of any order": Family(
        "(C0**(1 - n) + (n - 1)*k*x)**(1/(1 - n))",
        lambda d: named(n=d.u(1.3, 3))(lambda n: [d.Y, n, d.Y ** (1 - n) * d.log(2, 30) / d.L]),
    ),
    "Avrami with a lag": Family(
        "y0 + (yinf - y0)*(1 - exp(-(k*max(x - t0, 0))**n))",
        lambda d: [d.level(), d.level(), d.log(2, 8) / d.L, d.at(0.05, 0.4), d.u(1.2, 4)],
        100,
        least_points=20,
    ),
    "Eyring": Family(
        "2.084e10*x*exp(dS/8.314)*exp(-dH/(8.314*x))",
        lambda d: named(h=d.log(3, 25))(lambda h: [8.314 * (h + np.log(d.Y / d.L / 2e10)), 8.314 * h * d.L]),
        decades=0.15,
    ),
    "two-site binding": Family(
        "Bmax1*x/(Kd1 + x) + Bmax2*x/(Kd2 + x) + NS*x",
        lambda d: [d.height(), d.L * d.log(3e-4, 3e-3), d.height(), d.L * d.log(0.02, 0.2), d.height() / d.L],
        decades=4,
        least_points=15,
    ),
    "bell-shaped dose-response": Family(
        "Dip + (P1 - Dip)/(1 + 10**((logE1 - log10(x))*n1)) + (P2 - Dip)/(1 + 10**((log10(x) - logE2)*n2))",
        lambda d: [
            *(0.1 * d.Y, d.Y * d.u(0.6, 1), np.log10(d.L) - d.u(1, 2), d.u(0.7, 2)),
            *(d.Y * d.u(0.6, 1), np.log10(d.L) - d.u(4, 5), d.u(0.7, 2)),
        ],
        decades=6,
        least_points=24,
    ),
    "two-state unfolding": Family(
        "((yn + mn*x) + (yu + mu*x)*exp(-(dG - m*x)))/(1 + exp(-(dG - m*x)))", _unfolding, least_points=24
    ),
    "Butler-Volmer": Family(
        "i0*(exp(alpha*f*(x - E0)) - exp(-(1 - alpha)*f*(x - E0)))",
        lambda d: [d.Y, d.u(0.3, 0.7), d.log(5, 16) / d.L, d.at(0.3, 0.7)],
        100,
    ),
    "notch resonator": Family(
        "(a + b*(x - f0))*(1 - depth/(1 + 4*Q**2*(x/f0 - 1)**2))",
        lambda d: named(f=d.at(0.2, 0.8))(
            lambda f: [d.Y, d.u(-0.3, 0.3) * d.Y / d.L, f, d.u(0.2, 0.95), f / d.width(0.02, 0.2)]
        ),
        FAR,
        least_points=20,
    ),
    "series RLC": Family(
        "V/sqrt(R**2 + (2*pi*x*1e-3 - 1/(2*pi*x*C))**2)",
        lambda d: named(w=2 * np.pi * d.L * d.log(0.1, 0.5))(
            lambda w: [d.Y * w * 1e-3, w * 1e-3 / d.log(1, 15), 1e3 / w**2]
        ),
        decades=1.5,
        least_points=20,
    ),
    "resonance phase": Family(
        "p0 + A*atan(2*Q*(1 - x/f0)) - delay*x",
        lambda d: named(f=d.at(0.2, 0.8))(
            lambda f: [d.level(), d.Y, f / d.width(0.02, 0.2), f, d.u(-2, 2) * d.Y / d.L]
        ),
        1000,
        least_points=15,
    ),
    "Rabi line": Family(
        "A*W**2/(W**2 + (x - f0)**2)*sin(sqrt(W**2 + (x - f0)**2)*T/2)**2 + c",
        lambda d: named(w=d.L * d.log(0.03, 0.12))(lambda w: [d.Y, w, d.at(0.3, 0.7), d.u(2, 7) / w, d.level()]),
        FAR,
        least_points=60,
    ),
    "Ramsey fringes": Family(
        "0.5*A*(1 + exp(-(x/T2)**n)*cos(2*pi*df*x + phi)) + B",
        lambda d: [d.Y, d.L * d.log(0.3, 1), d.u(1, 3), d.omega(3, 40) / (2 * np.pi), d.phase(), d.level()],
        least_points=30,
    ),
    "double slit": Family(
        "I0*cos(pi*d*(x - x0))**2*(sin(pi*a*(x - x0))/(pi*a*(x - x0)))**2 + bg", _fringes, 100, least_points=200
    ),
    "etalon": Family(
        "T0/(1 + F*sin(pi*(x - x0)/FSR)**2) + c",
        lambda d: [d.Y, d.log(2, 100), d.at(), d.L / d.log(2, 8), d.level()],
        100,
        least_points=150,
    ),
    "doublet of fixed ratio": Family(
        "I*(eta/(1 + ((x - c)/w)**2) + (1 - eta)*exp(-log(2)*((x - c)/w)**2)"
        " + 0.5*(eta/(1 + ((x - c - d)/w)**2) + (1 - eta)*exp(-log(2)*((x - c - d)/w)**2))) + b0",
        lambda d: named(w=d.width(0.015, 0.05))(
            lambda w: [d.Y, d.u(0.1, 0.9), d.at(0.2, 0.6), w, w * d.log(1.5, 6), d.level()]
        ),
        100,
        least_points=60,
    ),
    "sphere scattering": Family(
        "log(I0*(3*(sin(x*R) - x*R*cos(x*R))/(x*R)**3)**2 + bkg)",
        lambda d: [d.Y, d.log(6, 30) / d.L, d.Y * d.log(1e-5, 1e-3)],
        decades=1.5,
        least_points=60,
    ),
    "two black bodies": Family(
        "A1/x**5/(exp(0.014388/(x*T1)) - 1) + A2/x**5/(exp(0.014388/(x*T2)) - 1)",
        lambda d: [
            value
            for peak in (d.L * d.log(0.02, 0.05), d.L * d.log(0.15, 0.4))
            for value in (140 * d.height() * peak**5, 2.898e-3 / peak)
        ],
        decades=2,
        least_points=20,
    ),
    "Fano on a slope": Family(
        "s0*(q*G/2 + x - Er)**2/((G/2)**2 + (x - Er)**2) + b1*x + b0",
        lambda d: [
            *(d.Y, d.sign() * d.log(0.3, 5), d.width(0.02, 0.2), d.at(0.2, 0.8)),
            *(d.u(-1, 1) * d.Y / d.L, d.level()),
        ],
        1000,
        least_points=25,
    ),
    "two stretched decays": Family(
        "y0 + A*(f*exp(-(x/tau1)**b1) + (1 - f)*exp(-(x/tau2)**b2))",
        lambda d: [
            *(d.level(), d.Y, d.u(0.25, 0.75)),
            *(d.L * d.log(3e-5, 3e-4), d.u(0.6, 1.5), d.L * d.log(0.01, 0.1), d.u(0.4, 1)),
        ],
        decades=6,
        least_points=30,
    ),
    "growing season": Family(
        "wmin + (wmax - wmin)*(1/(1 + exp(-mS*(x - S))) + 1/(1 + exp(mA*(x - A))) - 1)",
        lambda d: [
            *(0.2 * d.height(), 2 * d.height(), 1 / d.width(0.01, 0.06), d.at(0.15, 0.4)),
            *(1 / d.width(0.01, 0.06), d.at(0.6, 0.85)),
        ],
        FAR,
        least_points=20,
    ),
    "Zwietering growth": Family(
        "N0 + A*exp(-exp(mu*2.71828/A*(lag - x) + 1))",
        lambda d: [d.level(), d.Y, d.Y / d.width(0.1, 0.5), d.at(0.1, 0.5)],
        least_points=12,
    ),
    "exponential sweep": Family(
        "A*sin(2*pi*f0*tau*(exp(x/tau) - 1) + phi)",
        lambda d: [d.Y, d.log(1.5, 8) / d.L, d.L / d.log(0.5, 2), d.phase()],
        least_points=200,
    ),
    "chirped pulse": Family(
        "E0*exp(-2*log(2)*((x - t0)/tp)**2)*cos(w0*(x - t0) + b*(x - t0)**2 + phi)",
        lambda d: named(w=d.omega(8, 30))(
            lambda w: [d.Y, d.at(0.35, 0.65), d.L * d.log(0.12, 0.3), w, d.u(-1, 1) * w / d.L, d.phase()]
        ),
        100,
        least_points=200,
    ),
    "association and dissociation": Family(
        "where(x < toff, Req*(1 - exp(-kobs*x)), Req*(1 - exp(-kobs*toff))*exp(-kd*(x - toff)))",
        lambda d: [d.at(0.25, 0.6), d.Y, d.log(4, 30) / d.L, d.log(0.5, 8) / d.L],
        least_points=15,
    ),
    "order parameter": Family(
        "where(x < Tc, M0*abs(1 - x/Tc)**beta, 0) + bg",
        lambda d: [d.at(0.4, 0.85), d.Y, d.u(0.25, 0.7), d.level()],
        3,
        least_points=20,
    ),
    "mixed inhibition": Family(
        "Vmax*x/(Km*(1 + (z - 1)/Ki) + x*(1 + (z - 1)/(alpha*Ki)))",
        lambda d: [d.Y, d.L * d.log(0.03, 0.4), d.log(0.05, 0.6), d.log(0.5, 8)],
        least_points=20,
    ),
    "travelling wave": Family(
        "A*exp(-g*z)*cos(k*x - w*z + phi) + c",
        lambda d: [d.Y, d.u(0, 2), d.omega(1, 8), d.sign() * d.log(5, 40), d.phase(), d.level()],
        10,
        least_points=150,
    ),
    "Gaussian by its logarithm": Family(
        "exp(a + b*x + c*x*x) + d",
        lambda d: named(m=d.at(0.2, 0.8), s=d.width(0.04, 0.2))(
            lambda m, s: [np.log(d.Y) - m * m / (2 * s * s), m / s**2, -0.5 / s**2, d.level()]
        ),
        10,
        least_points=15,
    ),
    "sine in degrees, by its extremes": Family(
        "(hi + lo)/2 + (hi - lo)/2*sin((360*(x - x0)/P)*pi/180)",
        lambda d: [2 * d.height(), -d.height(), d.at(), 2 * np.pi / d.omega()],
        FAR,
        least_points=12,
    ),
}

# Written after the search had been mended for those above.
LAST = {
    "surge": Family(
        "A*(x/tp)**al*exp(al*(1 - x/tp)) + c", lambda d: [d.Y, d.L * d.u(0.1, 0.5), d.log(1, 10), d.level()], decades=2
    ),
    "Moyal": Family(
        "A*exp(-0.5*((x - mp)/xi + exp(-(x - mp)/xi))) + B*exp(-x/L0)",
        lambda d: [d.Y, d.at(0.2, 0.6), d.width(0.015, 0.06), d.height(), d.L * d.log(0.1, 1)],
        least_points=30,
    ),
    "Breit-Wigner": Family(
        "k/((x**2 - M**2)**2 + M**2*G**2) + b",
        lambda d: named(m=d.at(0.2, 0.8), g=d.width(0.02, 0.2))(lambda m, g: [d.Y * (m * g) ** 2, m, g, d.level()]),
        100,
        least_points=15,
    ),
    "avoided crossing": Family(
        "(f1 + s*(x - x0))/2 + sqrt((s*(x - x0))**2 + 4*g**2)/2",
        lambda d: [d.level(), d.sign() * d.Y / d.L, d.at(0.3, 0.7), d.Y * d.log(0.02, 0.2)],
        100,
    ),
    "Langevin": Family(
        "Ms*(1/tanh(mu*x/4.14e-21) - 4.14e-21/(mu*x)) + chi*x",
        lambda d: [d.Y, 4.14e-21 * d.log(5, 50) / d.L, d.u(-0.3, 0.3) * d.Y / d.L],
        decades=2,
    ),
    "Lennard-Jones": Family(
        "4*eps*((sig/x)**n - (sig/x)**6) + E0",
        lambda d: [d.Y, d.L * d.u(0.42, 0.5), d.u(9, 14), d.level()],
        decades=0.4,
    ),
    "Birch-Murnaghan": Family(
        "E0 + 9*V0*B0/16*(((V0/x)**(2/3) - 1)**3*Bp + ((V0/x)**(2/3) - 1)**2*(6 - 4*(V0/x)**(2/3)))",
        lambda d: [d.level(), d.L * d.u(0.7, 0.9), 30 * d.Y / d.L, d.u(3, 6)],
        decades=0.2,
    ),
    "titration of two protons": Family(
        "(A + B*10**(x/u - pK1) + C*10**(2*x/u - pK1 - pK2))/(1 + 10**(x/u - pK1) + 10**(2*x/u - pK1 - pK2))",
        lambda d: [d.level(), d.level(), d.L / 12, d.u(2, 5), d.level(), d.u(7, 10)],
        least_points=30,
    ),
    "Cole-Cole": Family(
        "ei + de*(1 + (x*tau)**a*cos(a*pi/2))/(1 + 2*(x*tau)**a*cos(a*pi/2) + (x*tau)**(2*a))",
        lambda d: [d.level(), d.Y, d.log(30, 3000) / d.L, d.u(0.4, 1)],
        decades=5,
    ),
    "step response": Family(
        "K*(1 - exp(-damp*wn*x)/sqrt(1 - damp**2)*sin(wn*sqrt(1 - damp**2)*x + acos(damp)))",
        lambda d: [d.Y, d.log(0.03, 0.7), d.omega(2, 10)],
        least_points=40,
    ),
    "transit": Family(
        "F0 - depth*min(1, max(0, (T/2 - abs(x - tc))/ing))",
        lambda d: [d.level(), d.Y, d.L * d.u(0.2, 0.4), d.at(0.3, 0.7), d.L * d.u(0.03, 0.08)],
        FAR,
        least_points=60,
    ),
    "microlensing": Family(
        "Fs*(u0**2 + ((x - t0)/tE)**2 + 2)/sqrt((u0**2 + ((x - t0)/tE)**2)*(u0**2 + ((x - t0)/tE)**2 + 4)) + Fb",
        lambda d: [d.Y, d.log(0.1, 1), d.at(0.3, 0.7), d.width(0.05, 0.3), d.level()],
        FAR,
        least_points=30,
    ),
    "diode": Family(
        "Is*(exp(x/(n*0.02585)) - 1) + x/Rp", lambda d: [d.Y * 1e-4, d.L / 0.02585 / d.u(8, 14), d.L / d.height()]
    ),
    "tilted spot": Family(
        "A*exp(-((x - x0)**2/sx**2 - 2*rho*(x - x0)*(z - z0)/(sx*sz) + (z - z0)**2/sz**2)/(2*(1 - rho**2))) + c",
        lambda d: [
            *(d.Y, d.at(0.3, 0.7), d.width(0.07, 0.2), d.u(-0.8, 0.8)),
            *(d.u(1.3, 1.7), d.log(0.07, 0.2), d.level()),
        ],
        100,
        least_points=150,
    ),
    "quantum oscillations": Family(
        "A*exp(-B/x)*cos(2*pi*F/x + phi) + c",
        lambda d: [d.Y, d.L * d.log(0.2, 1.5), d.L * d.log(2, 12), d.phase(), d.level()],
        decades=0.5,
        least_points=200,
    ),
    "log-periodic": Family(
        "A + B*x**m*(1 + C*cos(w*log(x) + phi))",
        lambda d: named(m=d.u(0.2, 0.8))(lambda m: [d.level(), d.Y / d.L**m, m, d.u(0.05, 0.3), d.u(4, 20), d.phase()]),
        decades=2,
        least_points=100,
    ),
}
