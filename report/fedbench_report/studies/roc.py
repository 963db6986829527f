"""ROC curves, as scikit-learn defines them."""

from typing import Any

import numpy as np

RATES = ("False positive rate (1 − specificity)", "True positive rate (sensitivity)")


def roc_curve(positive: Any, probability: Any) -> tuple[Any, Any]:
    """The false and the true positive rates, from (0, 0), with one point for equal scores."""
    order = np.argsort(-probability)
    last = np.flatnonzero(np.diff(probability[order], append=-np.inf))
    true = np.cumsum(positive[order])[last]
    false = last + 1 - true
    return np.r_[0, false] / false[-1], np.r_[0, true] / true[-1]
