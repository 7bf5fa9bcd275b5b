"""The table `nodes`: upserts, subtraction, sum and prune, and the walk that reads it out."""
