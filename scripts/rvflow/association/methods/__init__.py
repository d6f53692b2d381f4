"""A module for each method that tests masks, with its masks and tests as `Description`."""
