"""Refuses a JAX that is too old, before anything is imported that it lacks."""

import jax
import jaxlib.version

_OLDEST = (0, 10, 1)
_SUPPORTED = "0.10.1 or later, and has been tested up to 0.10.2"

if min(jax.version.__version_info__, jaxlib.version.__version_info__) < _OLDEST:
    raise ImportError(
        f"dtensor needs jax and jaxlib {_SUPPORTED}, but found jax {jax.__version__} and jaxlib "
        f"{jaxlib.version.__version__}; run `pip install --upgrade jax`"
    )
