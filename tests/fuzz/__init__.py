"""Fuzzing; README.md describes it."""
