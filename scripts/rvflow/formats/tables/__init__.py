"""Readers of tables and lists as users save them, and the format of rvflow's result tables."""
