"""The services that all workers share."""

from collections.abc import Callable
from dataclasses import dataclass

from routedeck.core.base.home import Home
from routedeck.core.engine.access.approvals import Approvals
from routedeck.core.engine.limits.budgets import BudgetGuard
from routedeck.core.engine.limits.open_files import OpenFileLimit
from routedeck.core.engine.limits.quotas import Quotas
from routedeck.core.engine.limits.scheduler import Scheduler
from routedeck.core.engine.probing.prober import Prober
from routedeck.core.engine.runs.checks import CheckRunner
from routedeck.core.engine.runs.diff_recorder import DiffRecorder
from routedeck.core.engine.runs.transcript import ChunkBatcher
from routedeck.core.engine.sessions.managed_session import SessionFactory
from routedeck.core.journal.writer import JournalWriter


@dataclass(frozen=True)
class WorkerServices:
    home: Home
    journal: JournalWriter
    chunk_batcher: ChunkBatcher
    scheduler: Scheduler
    open_files: OpenFileLimit
    approvals: Approvals
    budget_guard: BudgetGuard
    prober: Prober
    quotas: Quotas
    sessions: SessionFactory
    diffs: DiffRecorder
    checks: CheckRunner
    on_idle: Callable[[int], None]
    """Called with the concurrency cap when a worker is left with only a warm session."""
    on_shutdown: Callable[[str], object]
