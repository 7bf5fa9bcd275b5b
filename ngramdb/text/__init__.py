"""From lines to word ids: splitting, protected tokens and vocabularies."""
