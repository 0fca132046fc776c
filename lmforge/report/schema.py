"""The type of report.json, and the fixed names that appear in it."""

from typing import Any

Report = dict[str, Any]

TRAINING_SAMPLE = "training sample"
