"""Measuring parsers and rankings against the truth."""
