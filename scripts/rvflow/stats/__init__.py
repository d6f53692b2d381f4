"""Null models and association tests, which take arrays and return small records."""
