"""The compiled step. `step.py` lists its stages."""
