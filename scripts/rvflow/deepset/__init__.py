"""The DeepRVAT deep set network and its training."""
