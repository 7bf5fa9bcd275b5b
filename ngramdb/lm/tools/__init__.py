"""Pruning, mixing and restricting finished models."""
