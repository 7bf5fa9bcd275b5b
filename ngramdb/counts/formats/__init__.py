"""Count files and count tables."""
