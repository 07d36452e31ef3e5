"""The records that stand for work."""

from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.trials import Trial

Work = Run | Review | Batch | Race | Trial | Workflow
"""What can be waited for, cancelled and forgotten."""
