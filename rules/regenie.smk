# REGENIE itself.
