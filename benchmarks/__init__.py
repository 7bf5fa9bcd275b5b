"""Times ngramdb beside its peers: `python -m benchmarks --help`."""
