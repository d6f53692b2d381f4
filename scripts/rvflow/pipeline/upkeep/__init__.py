"""What happens around the jobs of a run: guarding, moving aside and erasing files."""
