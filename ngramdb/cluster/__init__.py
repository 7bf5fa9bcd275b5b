"""The stages of counting as tasks for Dask, which does all the scheduling, retrying and moving of data."""
