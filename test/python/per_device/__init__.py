"""Seeded random per-device programs, for the passes that optimize collectives.

A program is built from its results backward: each rule makes a value of a wanted type out of
smaller expressions. Most reductions of a program are of one kind over one set of groups, and most
ops combine values as that reduction does, so that rewrites are frequent. The other choices are
the near misses.

Floats are small multiples of a power of two. Their sums are exact in any order, so a cast or a
comparison cannot magnify a rounding error.

The builder is a stack of classes, a file for each: writer, choices, leaves, then the rules.
"""

from .program import Program, random_program

__all__ = ["Program", "random_program"]
