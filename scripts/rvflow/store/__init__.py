"""The files that rvflow writes for itself, each with a format version."""
