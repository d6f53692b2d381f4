"""The annotation sources. Each module offers one as SOURCE, which `open_source` calls."""
