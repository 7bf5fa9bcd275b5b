"""Connections to a store's files, and the locks by which threads and processes take turns."""
