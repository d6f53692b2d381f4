"""What every stage needs to run: errors, whole files, records of their sources, workers and progress."""
