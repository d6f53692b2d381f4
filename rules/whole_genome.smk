# The whole-genome model.
