"""Many fits: `fitting` poses a `batch`, whose `result` may be `lazy` (Dask) or `labelled` (xarray)."""
