"""From files to words: decoding, splitting, protected tokens and vocabularies."""
