"""ARPA and KenLM files."""
