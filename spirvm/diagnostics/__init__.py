"""Errors, findings, the events that checks observe, and their rendering."""

from spirvm.diagnostics.errors import (
    Cancelled,
    Error,
    InvalidModule,
    LimitReached,
    UndefinedBehavior,
    Unsupported,
)
from spirvm.diagnostics.findings import DEFAULT_CHECKS, Finding, Kind, Place, Site, Step, WorkItem

__all__ = [
    "DEFAULT_CHECKS",
    "Cancelled",
    "Error",
    "Finding",
    "InvalidModule",
    "Kind",
    "LimitReached",
    "Place",
    "Site",
    "Step",
    "UndefinedBehavior",
    "Unsupported",
    "WorkItem",
]
