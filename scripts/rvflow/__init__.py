"""From variant calls to rare-variant gene discoveries."""

__version__ = "0.2.0"
