"""What every folder shares: errors, settings, array idioms and threads."""
