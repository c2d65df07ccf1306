"""The symmetries of a model: each that its probe suggests and confirms, with what decides between the two forms."""

import re
from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from snugfit.arrays import Floats
from snugfit.search.canonical.moves import NONE, Lead, Monomial, Move, Phase, Symmetries
from snugfit.search.canonical.probes import FormulaProbe, FunctionProbe, Term

_ALL_PAIRS = 6  # With more alike terms than this, only neighbours are exchanged.
_HIGH = re.compile(r"top|max|high|upper", re.IGNORECASE)
_LOW = re.compile(r"bot|min|low", re.IGNORECASE)


def discover(probe: FormulaProbe | FunctionProbe) -> Symmetries:
    """The moves, phases and waves of the probe's model."""
    search = _Search(probe)
    flips = search.flips()
    swaps = search.swaps({flip.leads[0].high for flip in flips if flip.leads[0].low == NONE})
    return Symmetries((*flips, *swaps), tuple(search.phases.values()), tuple(probe.waves()))


class _Search:
    def __init__(self, probe: FormulaProbe | FunctionProbe) -> None:
        self.probe, self.n_params = probe, len(probe.model.params)
        self.ranks, self.widths = probe.roles()
        self.phases = {param: phase for param in probe.turns if (phase := self._phase(param))}

    def _confirmed(
        self, matrix: Floats, shift: Floats | float = 0.0, turn: int = NONE, n_turns: int = 1
    ) -> Floats | None:
        """The matrix, completed for the linear parameters, if with this shift and turn it keeps the curve."""
        probe = self.probe
        changed = probe.samples @ matrix.T + shift
        if turn != NONE:
            changed[:, turn] += n_turns * probe.trial_turns[turn].at(probe.samples.T)
        touched = (np.diag(matrix) != 1) | (np.arange(self.n_params) == turn)
        if not probe.matters[touched].all() or (completion := probe.completion(changed)) is None:
            return None
        whole = matrix.copy()
        whole[np.ix_(probe.linear, probe.linear)] = completion
        return whole

    def _phase(self, param: int) -> Phase | None:
        half, same = self.probe.turns[param], np.eye(self.n_params)
        for n_turns in (1, 2):
            found = self._confirmed(same, turn=param, n_turns=n_turns)
            if found is not None and (found == same).all():
                return Phase(param, Monomial(n_turns * half.number, half.powers), self.probe.variable_beside(param))
        return None

    def _move(self, matrix: Floats, leads: list[Lead], shift: Floats | None = None, turn: int = NONE) -> Move:
        differs = matrix != np.eye(self.n_params)
        indices = np.flatnonzero(differs.any(axis=0) | differs.any(axis=1))
        half = None if turn == NONE else (turn, self.probe.turns[turn])
        offsets = np.zeros(len(indices)) if shift is None else shift[indices]
        return Move(indices, matrix[np.ix_(indices, indices)], offsets, half, tuple(leads))

    def flips(self) -> list[Move]:
        """Changes of sign, some with half a turn of a phase. Those that an amplitude decides come last."""
        subsets = sorted(dict.fromkeys(self.probe.flips()), key=len)
        moves: list[Move] = []
        found: list[set[int]] = []
        for turn in (NONE, *self.phases):
            near = set(range(self.n_params)) if turn == NONE else self.probe.companions(turn)
            for subset in ((), *subsets):
                if not (subset or turn != NONE) or not near >= set(subset) or any(s < set(subset) for s in found):
                    continue
                signs = np.ones(self.n_params)
                signs[list(subset)] = -1.0
                matrix = self._confirmed(np.diag(signs), turn=turn)
                if matrix is not None and (leads := self._flip_leads(matrix)):
                    moves.append(self._move(matrix, leads, turn=turn))
                    found += [set(subset)] if turn == NONE else []
        return sorted(moves, key=lambda move: self.ranks[move.leads[0].high])

    def _flip_leads(self, matrix: Floats) -> list[Lead]:
        """A top above its bottom, where the names say which is which; then each parameter that is negated."""
        names = self.probe.model.params
        levels = [
            Lead(high, low)
            for high, low in np.argwhere((matrix == 1) & (matrix.T == 1)).tolist()
            if high != low and _HIGH.search(names[high]) and _LOW.search(names[low])
        ]
        negated = np.flatnonzero((matrix == -np.eye(self.n_params)).all(axis=1)).tolist()
        return levels + [Lead(param) for param in self._by_rank(negated)]

    def _by_rank(self, params: Term) -> Term:
        return sorted((param for param in params if param not in self.phases), key=self.ranks.__getitem__)

    def swaps(self, unsigned: set[int]) -> Iterator[Move]:
        """Exchanges of two terms, in which a share f of one may become 1 - f. `unsigned` parameters have free signs."""
        for terms, shared in self.probe.families():
            for first, second in combinations(terms, 2) if len(terms) <= _ALL_PAIRS else pairwise(terms):
                for share in (NONE, *shared):
                    matrix, shift = np.eye(self.n_params), np.zeros(self.n_params)
                    matrix[[*first, *second]] = matrix[[*second, *first]]
                    if share != NONE:
                        matrix[share, share], shift[share] = -1.0, 1.0
                    if (whole := self._confirmed(matrix, shift)) is not None:
                        if leads := self._swap_leads(whole, unsigned):
                            yield self._move(whole, leads, shift)
                        break

    def _swap_leads(self, matrix: Floats, unsigned: set[int]) -> list[Lead]:
        """Locations where they stand apart, then scales, then locations however close, then amplitudes."""
        partner = {low: high for low, high in np.argwhere(matrix == 1).tolist() if low < high}
        ordered = self._by_rank(list(partner))
        places = [low for low in ordered if self.widths.get(low, NONE) != NONE]
        scales = [low for low in ordered if low not in places and self.ranks[low] < 3]
        rest = [*places, *(low for low in ordered if self.ranks[low] >= 3)]
        return [Lead(partner[low], low, self.widths[low]) for low in places] + [
            Lead(partner[low], low, by_size=low in unsigned) for low in scales + rest
        ]
