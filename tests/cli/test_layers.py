"""Holds the includes of the sources to the one-way flow of docs/dev/architecture.md."""
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# A folder may include those before it, and the folders beneath itself.
FLOW = ["base", "apmon", "advice", "model", "config", "state", "runner", "backends", "capacity", "aggregate",
        "estimate", "plan", "chart", "history", "format", "ldif", "report", "pipeline", "cli"]
# These may include less than their place would allow.
ONLY = {"capacity": {"base", "model"}, "meter": {"base", "apmon", "advice"}}
# backends/ holds both what each backend implements and the list of them all.
INTERFACE = "backends/backend.h"


def includes():
    """(file, header) for each include of the project's own, both as an include would name them."""
    found = []
    for top, base in (("src", ROOT / "src"), ("backends", ROOT)):
        for path in sorted((ROOT / top).rglob("*.[ch]")):
            headers = re.findall(r'^#include "(.+/.+)"', path.read_text(), re.MULTILINE)
            found += [(str(path.relative_to(base)), header) for header in headers]
    assert len(found) > 500
    return found


def may_include(file, header):
    layer, other = file.split("/")[0], header.split("/")[0]
    return other == layer or other in (ONLY.get(layer) or FLOW[:FLOW.index(layer)])


def test_no_include_points_against_the_flow():
    assert [pair for pair in includes() if not may_include(*pair)] == []


def test_no_folders_include_each_other():
    folders = graphlib.TopologicalSorter()
    for file, header in includes():
        if Path(file).parent != Path(header).parent and header != INTERFACE:
            folders.add(Path(file).parent, Path(header).parent)
    folders.prepare()  # raises an error that names the cycle


def test_each_makemodule_lists_its_own_folder_alone():
    for module in [*(ROOT / "src").rglob("Makemodule.am"), *(ROOT / "backends").rglob("*.am")]:
        listed = re.findall(r"\b(?:src|backends)/\S+\.[ch]\b", module.read_text())
        assert {ROOT / name for name in listed} == set(module.parent.glob("*.[ch]")), module
