"""Back-off language models: their tables, and estimating, scoring, reading and writing them."""
