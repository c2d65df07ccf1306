"""The search of many curves at once: `passes` over a batch make `rounds` at its `landmarks`, until `checks` are met."""
