"""The `choice` among equivalent answers, by the `moves` and `aliases` that `discovery` finds with `probes`."""
