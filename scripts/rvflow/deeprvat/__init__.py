"""DeepRVAT: seed genes, training, scoring, pretrained models and the export of scores."""
