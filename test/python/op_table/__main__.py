"""Rewrites `docs/reference/ops.md`."""

from .page import PAGE, render

PAGE.write_text(render())
