"""Outside programs. Each runs in a rule of its own, whose environment holds only that program."""
