"""The loops that Numba compiles. Loading it takes 0.3 s and 110 MB, so only reading a model and scoring do."""
