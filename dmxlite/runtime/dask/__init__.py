"""Running passes over chunks on a Dask cluster. Nothing here loads unless a scheduler is named."""
