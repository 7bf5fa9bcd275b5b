"""SRILM's programs, with their own flags and defaults, as thin layers over the library."""
