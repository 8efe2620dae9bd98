"""Fits a model to what the real robot did, and says how far off it still is."""

from torsor.identification.fitting import identify
from torsor.identification.results import Identification

__all__ = ["Identification", "identify"]
