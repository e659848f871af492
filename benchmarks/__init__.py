"""Timings, and the baseline that needs no learning."""
