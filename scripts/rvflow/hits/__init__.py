"""What is learnt about each hit: its single variants, drivers, carrier groups and conditional tests."""
