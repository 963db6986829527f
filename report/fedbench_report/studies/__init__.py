"""What each suite adds to a report."""

from . import (
    ensemble,
    ensemble_paper,
    experiment,
    strategies,
    strategies_paper,
    surveillance,
    surveillance_paper,
    symptoms,
    symptoms_paper,
)
from .study import Study

STUDIES = {
    name: Study(figures.results, figures.MEASURE, figures.headline, beside_paper)
    for name, figures, beside_paper in [
        ("experiment", experiment, None),
        ("ensemble", ensemble, ensemble_paper.blocks),
        ("strategies", strategies, strategies_paper.blocks),
        ("surveillance", surveillance, surveillance_paper.blocks),
        ("symptoms", symptoms, symptoms_paper.blocks),
    ]
}
