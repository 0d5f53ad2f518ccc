"""The API behind one long-lived process, for tests that convert too many models to start the CLI for each."""

import json
import subprocess
from pathlib import Path


class Refused(Exception):
    """The model is sound, and the converter says why it writes no file."""


class Converter:
    def __init__(self):
        command = ["node", Path(__file__).with_suffix(".mjs")]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.warnings = []  # of the last conversion

    def close(self):
        self.process.communicate()

    def convert(self, model, output, **options):
        """Writes `output`, and returns the op and the element type of each call in it."""
        request = {"model": str(model), "output": str(output), "options": options}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        if reply.get("code") == "unsupported":
            raise Refused(reply["message"])
        assert "code" not in reply, f"{reply['code']}: {reply['message']}"
        self.warnings = reply["report"]["warnings"]
        return {tuple(call) for call in reply["calls"]}
