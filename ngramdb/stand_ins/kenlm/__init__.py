"""KenLM's programs. Its Python module is `ngramdb.kenlm`."""
