"""A light module for each stage. `rvflow.pipeline.plan.STAGES` lists them."""
