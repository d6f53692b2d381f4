"""The YAML config: its schema and its reader."""
