"""One fit to data in pieces: a `survey` of them, the `fitting`, and its `result`."""
