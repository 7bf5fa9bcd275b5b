"""Scoring text with a model, and drawing words from it."""
