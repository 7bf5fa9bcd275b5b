"""Typer commands by topic: parse, make one library call, print."""
