"""What `features.py` times, by part of the product."""
