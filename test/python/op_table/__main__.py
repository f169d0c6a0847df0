"""Rewrites `docs/ops.md`."""

from .page import PAGE, render

PAGE.write_text(render())
