"""Ranks that make the same calls in different orders get an error, and no value."""

import re

import pytest

from . import mpi_order
from .launch import needs_mpi, python


@needs_mpi
@pytest.mark.parametrize("pair", mpi_order.PAIRS)
def test_opposite_orders(pair):
    done = python(2, mpi_order.__file__, pair, DTENSOR_TIMEOUT="120")
    assert done.stdout.splitlines() == ["in order: right"] * 4, done.stderr
    assert done.returncode != 0
    assert re.search(r"Error: .*rank \d: it is not at the same call as rank \d", done.stderr)
