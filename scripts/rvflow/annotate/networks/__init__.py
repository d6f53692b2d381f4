"""Sequence models in PyTorch. They take bases and return arrays, and know no genome."""
