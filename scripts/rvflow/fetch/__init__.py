"""Downloading annotation resources from their makers."""
