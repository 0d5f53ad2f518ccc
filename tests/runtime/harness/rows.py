"""Fails a run of the whole suite if some row of a reader's table was in no converted model."""

import json
import os
import subprocess
from collections import defaultdict

import pytest

from .ferry import cli_command

# Formats that share one table count together.
READERS = {"circle": "tflite", "saved_model": "graphdef", "tfjs": "graphdef", "tfjs_layers": "keras"}

# These have no row: they are resolved while the file is listed, so no report counts them.
STRUCTURAL = {
    "caffe": "Input",
    "ms": "PartialFusion Switch",
    "ncnn": "Input",
    "tflite": "CALL_ONCE VAR_HANDLE",
    "graphdef": """Assert Const ControlTrigger Enter Exit HostConst LoopCond Merge NextIteration NoOp PartitionedCall
        Placeholder PlaceholderV2 RefEnter RefExit RefMerge RefNextIteration StatefulPartitionedCall VarHandleOp
        Variable VariableV2 HashTable""",
}


class RowCoverage:
    """A pytest plugin. Tests pass on what they reached as properties, which also works across xdist's processes."""

    def __init__(self):
        self.reached = defaultdict(set)

    def pytest_runtest_logreport(self, report):
        for key, value in report.user_properties:
            if key == "source_ops":
                format, ops = value
                self.reached[READERS.get(format, format)].update(ops)

    def missing(self):
        listed = json.loads(subprocess.check_output([*cli_command(), "ops", "--json"]))["formats"]
        for format in listed:
            reader = READERS.get(format["name"], format["name"])
            for op in set(format.get("reads", [])) - self.reached[reader] - set(STRUCTURAL.get(reader, "").split()):
                yield f"{reader}:{op}"

    def pytest_sessionfinish(self, session):
        config = session.config
        is_whole = not (config.option.file_or_dir or config.option.keyword or config.option.collectonly)
        is_whole = is_whole and session.exitstatus == 0 and not os.environ.get("TENSORFERRY_MISSING_RUNTIMES")
        if (is_whole or config.option.rows) and (missing := sorted(set(self.missing()))):
            print(f"\nNo test reaches these rows of the readers: {' '.join(missing)}")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
