"""Both sides of a long-lived process that answers one JSON request for each line of its input.

It imports nothing beyond the standard library, since the children run in other Pythons.
"""

import json
import subprocess
import sys
import traceback

PREFIX = "reply "  # which sets a reply apart from whatever a library prints


def reply_in(lines):
    line = next((line for line in lines if line.startswith(PREFIX)), None)
    return line and json.loads(line.removeprefix(PREFIX))


class Child:
    """Starts on its first request."""

    def __init__(self, title, command, environment=None):
        self.title, self.command, self.environment, self.process = title, command, environment, None

    def close(self):
        if self.process:
            self.process.communicate()

    def ask(self, request):
        if not self.process:
            self.process = subprocess.Popen(
                self.command, env=self.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
        print(json.dumps(request), file=self.process.stdin, flush=True)
        reply = reply_in(self.process.stdout)
        assert reply, f"{self.title} does not answer"
        assert "error" not in reply, reply["error"]
        return reply


def serve(answer):
    """In the child: calls `answer` with the fields of each request."""
    for line in sys.stdin:
        try:
            reply = answer(**json.loads(line))
        except Exception:
            reply = {"error": traceback.format_exc()}
        print(PREFIX + json.dumps(reply), flush=True)
