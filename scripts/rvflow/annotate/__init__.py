"""Builds the annotation table, which has a row for each variant and each gene that it lies in.

`pairs` makes the rows and their consequences. `blocks` asks each source in `sources` for its
values, and caches them. `build` joins those with the users' tables, and `coverage` checks that
every source matched. The other modules read score files and VEP's output, or run the networks.
"""
