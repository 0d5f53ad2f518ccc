"""The API behind one long-lived process, for tests that convert too many models to start the CLI for each."""

from pathlib import Path

from .child import Child


class Refused(Exception):
    """The model is sound, and the converter says why it writes no file."""


class Converter(Child):
    def __init__(self):
        super().__init__("the converter", ["node", Path(__file__).with_suffix(".mjs")])
        self.warnings = []  # of the last conversion

    def convert(self, model, output, **options):
        """Writes `output`, and returns the op and the element type of each call in it."""
        reply = self.ask({"model": str(model), "output": str(output), "options": options})
        if reply.get("code") == "unsupported":
            raise Refused(reply["message"])
        assert "code" not in reply, f"{reply['code']}: {reply['message']}"
        self.warnings = reply["report"]["warnings"]
        return {tuple(call) for call in reply["calls"]}
