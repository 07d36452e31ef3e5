"""The records that stand for work."""

from routedeck.core.model.plan_records import Workflow
from routedeck.core.model.race_records import Race
from routedeck.core.model.records import Batch, Review, Run
from routedeck.core.model.trial_records import Trial

Work = Run | Review | Batch | Race | Trial | Workflow
"""What can be waited for, cancelled and forgotten."""
