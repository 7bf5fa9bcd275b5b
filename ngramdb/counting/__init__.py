"""From words to batches."""
