"""The race detector. docs/checks.md says what it finds and what it can miss."""

from spirvm.checks.races.detector import Detector
from spirvm.checks.races.fast_detector import FastDetector
from spirvm.checks.races.filters import SPEED, Filter
from spirvm.lanes.events import Observer
from spirvm.lanes.launch import Launch

_ALL = SPEED | Filter.EXCHANGE_READS


def race_detector(launch: Launch, filters: Filter = _ALL) -> Observer:
    if launch.options.engine == "reference" or filters in Filter.EXCHANGE_READS:
        return Detector(launch, filters)
    return FastDetector(launch, filters)
