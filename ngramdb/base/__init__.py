"""What every part shares: errors, settings, array idioms and threads."""
