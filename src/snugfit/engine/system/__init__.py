"""A x = b, for `snugfit.solve`: the `easy` way is tried first, and the `careful` one judges all the rest."""
