"""The config's sections on the whole-genome model, and on running REGENIE."""

from rvflow.config.fields import Section


class WholeGenome(Section):
    pass


class Regenie(Section):
    pass
