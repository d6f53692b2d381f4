"""The test engine: arrays in, small dataclasses out."""
