"""One module per source, named like its key in the config, with its class as SOURCE."""
