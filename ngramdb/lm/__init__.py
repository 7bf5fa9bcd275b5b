"""Back-off language models: estimating them from counts, and scoring text."""
