"""From names to bytes and text: extended filenames, the one opener, pipes, compression, decoding and spools."""
