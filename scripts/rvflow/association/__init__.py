"""Testing genes: the loop over them, multiple testing and the result tables."""
