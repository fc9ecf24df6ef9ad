"""Run the notebooks, their sliders and their folded solutions, and keep their outputs fit to publish."""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbclient.output_widget import OutputWidget
from nbformat import NotebookNode
from traitlets.config import Config

FOLDER = Path(__file__).resolve().parent
SIZE_LIMIT = 1_000_000
CELL_SECONDS = 240
# A notebook spends most of its time importing and compiling, on one core.
AT_ONCE = 2
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
WIDGET_STATE = "application/vnd.jupyter.widget-state+json"
WITHOUT_A_KERNEL = "Run this notebook to get the sliders."
VISIT_SLIDERS = "import sliders; sliders.visit()"

FOLDED = re.compile(r"<details>.*?</details>", re.DOTALL)
CODE = re.compile(r"```python\n(.*?)```", re.DOTALL)
WARNING = re.compile(r":\d+: \w*Warning: ")
OWN_FOLDERS = {FOLDER.parent, Path.home(), Path(sys.prefix), Path(tempfile.gettempdir())}
MACHINE_PATH = re.compile(
    "|".join(
        [
            r"(?<![\w./<])/(?:home|Users|root|tmp|var|usr|opt|private)/",
            r"\b[A-Z]:\\\w",
            r"site-packages",
            *(rf"(?<![\w./<]){re.escape(str(folder))}\b" for folder in OWN_FOLDERS if folder.name),
        ]
    )
)


class SilentOutput(OutputWidget):
    """Keeps a slider's output without echoing it to the kernel.

    The echo goes out on the socket where the client awaits the cell's reply, and can make it miss that reply.
    """

    def sync_state(self) -> None:
        pass


def solutions(notebook: NotebookNode) -> list[NotebookNode]:
    """The code inside `<details>`, as cells."""
    return [
        nbformat.v4.new_code_cell(code)
        for cell in notebook.cells
        if cell.cell_type == "markdown"
        for folded in FOLDED.findall(cell.source)
        for code in CODE.findall(folded)
    ]


def outputs(notebook: NotebookNode) -> Iterator[tuple[str, dict]]:
    """Each output and where it is. Sliders keep theirs, errors included, in the widget state."""
    for number, cell in enumerate(notebook.cells, 1):
        for output in cell.get("outputs", []):
            yield f"cell {number}", output
    for widget in notebook.metadata.get("widgets", {}).get(WIDGET_STATE, {}).get("state", {}).values():
        for output in widget["state"].get("outputs", []):
            yield "a slider", output


def faults(output: dict) -> Iterator[str]:
    """What a reader should not have to see."""
    shown = [value for kind, value in output.get("data", {}).items() if kind.startswith("text/")]
    text = "\n".join([output.get("text", ""), *shown])
    if output["output_type"] == "error":
        yield f"{output['ename']}: {output['evalue']}"
    if output.get("name") == "stderr" or WARNING.search(text):
        yield f"a warning or other text on stderr: {text.strip()}"
    elif found := MACHINE_PATH.search(text):
        yield f"a path of this machine: {text[found.start() :].split()[0]}"


def tidy(notebook: NotebookNode) -> None:
    """Drop what describes this run and not the lesson."""
    notebook.metadata.pop("widgets", None)
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        for output in cell.get("outputs", []):
            if WIDGET_VIEW in output.get("data", {}):
                output.data = {"text/plain": WITHOUT_A_KERNEL}


def run(path: Path, *, write: bool, retry: bool = True) -> list[str]:
    """Execute one notebook and return its problems. It is rewritten only if there are none."""
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata.pop("widgets", None)
    own_cells = len(notebook.cells)
    # The sliders come first, since a solution may reuse a name that they read.
    notebook.cells += [nbformat.v4.new_code_cell(VISIT_SLIDERS), *solutions(notebook)]
    client = NotebookClient(
        notebook,
        timeout=CELL_SECONDS,
        coalesce_streams=True,
        resources={"metadata": {"path": path.parent}},
        config=Config({"KernelManager": {"transport_encryption": "auto"}}),
    )
    client.widget_registry["@jupyter-widgets/output"]["OutputModel"] = SilentOutput
    try:
        client.execute()
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        # A lost message between the kernel and its client looks like a slow cell, and does not recur.
        return run(path, write=write, retry=False) if retry and isinstance(error, CellTimeoutError) else [str(error)]

    problems = [f"{where}: {fault}" for where, output in outputs(notebook) for fault in faults(output)]
    del notebook.cells[own_cells:]
    tidy(notebook)
    content = f"{nbformat.writes(notebook)}\n".encode()
    if len(content) >= SIZE_LIMIT:
        problems.append(f"{len(content):,} bytes, and it must stay under {SIZE_LIMIT:,}")
    if write and not problems:
        path.write_bytes(content)
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of file names, such as 03 or lasso; by default all")
    parser.add_argument("--check", action="store_true", help="run without writing")
    arguments = parser.parse_args()

    available, chosen = sorted(FOLDER.glob("*.ipynb")), set()
    for name in arguments.names:
        matches = {path for path in available if Path(name).name in path.name}
        if not matches:
            parser.error(f"no notebook matches {name!r}. There are: {', '.join(p.stem for p in available)}")
        chosen |= matches

    def timed(path: Path) -> tuple[Path, list[str], float]:
        start = time.perf_counter()
        return path, run(path, write=not arguments.check), time.perf_counter() - start

    failed = False
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for path, problems, seconds in pool.map(timed, sorted(chosen or available)):
            verdict = "FAILED" if problems else "ok"
            print(f"{path.name:<40} {seconds:5.1f} s {path.stat().st_size / 1000:5.0f} kB  {verdict}", flush=True)
            for problem in problems:
                print(f"    {problem}", flush=True)
            failed |= bool(problems)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
