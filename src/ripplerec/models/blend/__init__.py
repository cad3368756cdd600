"""Blend: a small network that learns from held-out events how to join many cheap signals."""

from ripplerec.models.blend.model import Blend
from ripplerec.models.blend.scorer import BlendScorer

__all__ = ["Blend", "BlendScorer"]
