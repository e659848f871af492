"""Scores, their significance, and tables of them."""
