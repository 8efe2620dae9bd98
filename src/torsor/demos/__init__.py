"""The robots that come with Torsor, for the demo, the manual and the tests."""

from pathlib import Path

__all__ = ["ARM"]

ARM = Path(__file__).with_name("arm.urdf")
"""A six-joint arm made of primitives. Its last frame is "tool"."""
