"""Runs a notebook's cells in IPython, for SandboxFusion's run_jupyter.

Standard input is a JSON object with `cells` and `cell_timeout`. After each cell, one line of JSON
on standard output holds what it printed, displayed and raised.
"""

import base64
import importlib
import json
import os
import signal
import sys
import tempfile
from types import FrameType
from typing import IO, Any, NoReturn

CELL_TIMEOUT_CODE = 124


class CellTimeout(KeyboardInterrupt):
    """Raised in a cell that has used its time. `except Exception` does not catch it."""


class Notebook:
    def __init__(self, cell_timeout: float) -> None:
        self.cell_timeout = cell_timeout
        self.timed_out = False
        self.errors: list[dict[str, object]] = []
        os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
        os.environ["IPYTHONDIR"] = tempfile.mkdtemp()
        config = importlib.import_module("traitlets.config").Config()
        config.HistoryManager.enabled = False
        config.InteractiveShell.colors = "NoColor"
        shells = importlib.import_module("IPython.core.interactiveshell")
        self.shell: Any = shells.InteractiveShell.instance(config=config)
        # A kernel overrides the same methods. There is no window, so no event loop is needed.
        self.shell.displayhook.write_output_prompt = lambda: None
        self.shell.displayhook.write_format_data = lambda *shown: self.shell.display_pub.publish(
            *shown
        )
        self.shell._showtraceback = self.keep_error
        self.shell.enable_gui = lambda gui=None: None
        self.shell.system = self.shell.system_raw
        self.capture: Any = importlib.import_module("IPython.utils.capture").capture_output
        signal.signal(signal.SIGALRM, self.interrupt)

    def keep_error(
        self, kind: type[BaseException], error: BaseException, traceback: list[str]
    ) -> None:
        self.errors.append({"ename": kind.__name__, "evalue": str(error), "traceback": traceback})

    def interrupt(self, _signal: int, _frame: FrameType | None) -> NoReturn:
        self.timed_out = True
        raise CellTimeout(f"the cell ran for more than {self.cell_timeout:g} s")

    def run(self, code: str) -> dict[str, object]:
        self.errors = []
        # Redirecting the descriptors catches what subprocesses and C libraries print too.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            os.dup2(stdout.fileno(), 1)
            os.dup2(stderr.fileno(), 2)
            with self.capture(stdout=False, stderr=False) as captured:
                try:
                    signal.setitimer(signal.ITIMER_REAL, self.cell_timeout)
                    self.shell.run_cell(code, store_history=True)
                    signal.setitimer(signal.ITIMER_REAL, 0)
                except CellTimeout:
                    pass
            sys.stdout.flush()
            sys.stderr.flush()
            displays = [output.data for output in captured.outputs]
            return {
                "stdout": text_of(stdout),
                "stderr": text_of(stderr),
                "display": displays,
                "error": self.errors,
            }


def text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def encode(value: object) -> str:
    """A notebook holds an image in base64."""
    return base64.b64encode(value).decode() if isinstance(value, bytes) else repr(value)


def main() -> int:
    request = json.load(sys.stdin)
    own_stderr = os.dup(2)
    with os.fdopen(os.dup(1), "w", errors="replace") as results:
        os.dup2(2, 1)
        notebook = Notebook(request["cell_timeout"])
        for code in request["cells"]:
            try:
                cell = notebook.run(code)
            finally:
                os.dup2(own_stderr, 2)
            # JSON has no NaN or infinity.
            cell = json.loads(json.dumps(cell, default=encode, skipkeys=True), parse_constant=str)
            print(json.dumps(cell, ensure_ascii=False), file=results, flush=True)
            if notebook.timed_out:
                return CELL_TIMEOUT_CODE
    return 0


if __name__ == "__main__":
    # A thread that a cell left running must not keep the answer waiting.
    os._exit(main())
