"""What each suite adds to a report."""

from . import (
    ensemble,
    ensemble_paper,
    strategies,
    strategies_paper,
    surveillance,
    surveillance_paper,
    symptoms,
    symptoms_paper,
)
from .study import Study

STUDIES = {
    name: Study(
        figures.results, figures.MEASURE, figures.headline, paper.PAPER, paper.data, paper.tables
    )
    for name, figures, paper in [
        ("ensemble", ensemble, ensemble_paper),
        ("strategies", strategies, strategies_paper),
        ("surveillance", surveillance, surveillance_paper),
        ("symptoms", symptoms, symptoms_paper),
    ]
}
