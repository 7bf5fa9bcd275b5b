"""Programs that do the same jobs. Each runs as a process of its own."""
