"""Runs the built programs."""

import json
import os
import subprocess
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
DATA = TOP / "tests/data"
BUILD = Path(os.environ.get("GLUEQ_BUILD", TOP / "build"))
GLUEQ = BUILD / "glueq"


def run(*command, env=None, **options):
    """The finished process, with its output as text. `env` adds to the environment."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", **options}
    options.setdefault("timeout", 300)
    return subprocess.run([str(word) for word in command], env={**os.environ, **(env or {})}, **options)


def glueq(*args, **options):
    """Runs glueq apart from this machine's own configuration and state; later options win."""
    stateless = [] if "--state-dir" in args else ["--no-state"]
    return run(GLUEQ, "--config", os.devnull, *stateless, *args, **options)


def output(*args, **options):
    """What a run that must succeed prints."""
    done = glueq(*args, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def figures(*args, **options):
    """The document of `glueq json`."""
    return json.loads(output(*args, "json", **options))


def by_name(items):
    return {item["name"]: item for item in items}


def assert_fails(done, *words, status=1):
    """A failure as promised: the status, nothing on stdout, and one message with these words."""
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    messages = [line for line in done.stderr.splitlines() if not line.startswith("glueq: warning:")]
    assert len(messages) == 1, done.stderr
    for word in words:
        assert word in messages[0]


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return path
