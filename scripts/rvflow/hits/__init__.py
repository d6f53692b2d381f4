"""Following up hits: single variants, drivers, carrier groups, overlaps and conditional tests."""
