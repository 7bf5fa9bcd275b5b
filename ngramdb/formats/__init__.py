"""Count files and ARPA models. Nothing here knows SQL."""
