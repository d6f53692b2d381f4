"""Tables and lists as users save them, and rvflow's result tables."""
