"""Compares models by what they mean, through the state-by-state oracle."""

import numpy as np
from oracle import Flat

import symdp


def flat(model, **options):
    return Flat(symdp.loads(model, **options) if isinstance(model, str) else model)


def assert_same(first, second):
    """Two models, or their texts, have the same states, transitions, gains, preconditions and start."""
    a, b = flat(first), flat(second)
    assert a.sizes == b.sizes
    assert (a.model.discount, a.model.horizon) == (b.model.discount, b.model.horizon)
    for part in ("P", "gains", "final", "allowed"):
        np.testing.assert_allclose(getattr(a, part), getattr(b, part), atol=1e-12, err_msg=part)
    assert (a.init is None) == (b.init is None)
    if a.init is not None:
        np.testing.assert_allclose(a.init, b.init, atol=1e-12)
