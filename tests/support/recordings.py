"""Recordings: changed copies of them, and stand-in commands that print them."""

import csv
import gzip
import re
import shlex
import shutil


def rows(recording):
    """Each row of commands.tsv, with `argv` added."""
    with open(recording / "commands.tsv", encoding="utf-8") as table:
        for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE):
            argv = shlex.split(row["command"])
            while re.match(r"\w+=", argv[0]):
                del argv[0]
            yield {**row, "argv": argv}


def copy(recording, target):
    """A copy that can be changed."""
    shutil.copytree(recording, target, copy_function=shutil.copyfile)
    target.chmod(0o755)
    return target


def edit(path, old, new):
    """Replaces text that must be there."""
    content = path.read_bytes()
    old, new = (part if isinstance(part, bytes) else part.encode() for part in (old, new))
    assert old in content
    path.write_bytes(content.replace(old, new))


def set_time(recording, now):
    about = recording / "about.txt"
    about.write_text(re.sub(r"^now=\d+", f"now={now}", about.read_text()))


def time_of(recording):
    return int((recording / "about.txt").read_text().split("\n")[0].removeprefix("now="))


def make(target, answers, now=1800000000, zone="UTC"):
    """A new recording. `answers` pairs an argv with its stdout, or with (status, stdout, stderr)."""
    target.mkdir()
    (target / "about.txt").write_text(f"now={now}\nTZ={zone}\n")
    table = ["command\texit\tstdout\tstderr"]
    for number, (argv, answer) in enumerate(answers):
        status, *streams = answer if isinstance(answer, tuple) else (0, answer, "")
        names = [f"{number}.txt", f"{number}.err"]
        for name, text in zip(names, streams):
            (target / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        table.append("\t".join([shlex.join(argv), str(status), *names]))
    (target / "commands.tsv").write_text("\n".join(table) + "\n")
    return target


def stand_ins(recording, target, replace=lambda argv, output: None):
    """Fills `target` with commands that print the recording. Other arguments exit 64.

    Put it alone on PATH, so that no real scheduler is reached. `replace` gets each command's argv
    and the path of its recorded stdout, and may give shell code to run in its place.
    """
    data = target / "data"
    data.mkdir(parents=True, exist_ok=True)

    def unpacked(name):
        if name == "-":
            return "/dev/null"
        content = (recording / name).read_bytes()
        path = data / name.removesuffix(".gz")
        path.write_bytes(gzip.decompress(content) if name.endswith(".gz") else content)
        return shlex.quote(str(path))

    cases = {}
    for row in rows(recording):
        program, *arguments = row["argv"]
        output = unpacked(row["stdout"])
        errors = "" if row["stderr"] == "-" else f"cat {unpacked(row['stderr'])} >&2; "
        code = replace(row["argv"], output) or f"cat {output}; {errors}exit {row['exit']}"
        cases.setdefault(program, []).append(f"{shlex.quote(' '.join(arguments))})\n{code}\nexit;;")
    for program, lines in cases.items():
        script = target / program
        script.write_text(
            '#!/bin/sh\nPATH=/usr/bin:/bin\ncase "$*" in\n' + "\n".join(lines) + "\nesac\n"
            f'echo "not in the recording: {program} $*" >&2; exit 64\n'
        )
        script.chmod(0o755)
    return target
