"""From variant calls to rare-variant gene discoveries."""

__version__ = "0.1.0"
