"""The exception that every compile or run failure raises."""


class Error(Exception):
    """A program could not be imported, partitioned, compiled or run.

    The message names the place in the user's source where one is known.
    """
