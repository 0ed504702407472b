"""Any queue name reads back the same from each format, through parsers that are not ours."""

import random
import re
import string
from urllib.parse import unquote_to_bytes

import ldap.dn
import pytest

from support import print_slurm, recordings, truth
from support.program import output

# `|` and line ends would cut sinfo's rows. Letters are neither `x` nor hex digits, so that no name
# holds an escape of its own.
PIECES = [*string.punctuation.replace("|", ""), *" \tgkqGKQ", "dn:", "]]>", "<!--", "&lt;", ":: ", "\x1b"]
PLANES = [(0x7F, 0x24F), (0x300, 0x36F), (0x2000, 0x206F), (0x4E00, 0xD7FF),
          (0xFFF0, 0xFFFF), (0x10000, 0x10FFFF)]


def random_piece(rng):
    kind = rng.random()
    if kind < 0.65:
        return rng.choice(PIECES).encode()
    return chr(rng.randint(*rng.choice(PLANES))).encode() if kind < 0.97 else bytes([rng.randint(0x80, 0xFF)])


def unescaped(text):
    r"""Undoes the \xNN that stands for a byte that is not printable UTF-8."""
    data = text if isinstance(text, bytes) else text.encode()
    return re.sub(rb"\\x([0-9a-f]{2})", lambda escape: bytes.fromhex(escape[1].decode()), data)


@pytest.fixture(scope="module", params=range(8))
def site(request, tmp_path_factory):
    """Each queue's name with its CPUs, which tell it from all others; and a way to run glueq."""
    rng = random.Random(request.param)
    names = {b"".join(random_piece(rng) for _ in range(rng.choice([1, 2, 5, 12, 60]))) for _ in range(100)}
    cpus = {name: number for number, name in enumerate(sorted(names), 1)}
    row = b"%s|up|infinite|n/a|0/%d/0/%d|9|0|idle|wn%d\n"
    rows = b"".join(row % (name, n, n, n) for name, n in cpus.items())
    made = recordings.make(
        tmp_path_factory.mktemp("names") / "made", [(print_slurm.SQUEUE, ""), (print_slurm.SINFO, rows)]
    )
    return cpus, lambda *args: output("--replay", made, *args)


@pytest.mark.parametrize("form, read", [("json", truth.read_json), ("xml", truth.read_xml)])
def test_json_and_xml(site, form, read):
    cpus, run = site
    assert {unescaped(name): int(queue["FreeCPUs"]) for name, queue in read(run(form)).items()} == cpus


@pytest.mark.parametrize("glue, name_key, cpus_key", [
    ("1", "GlueCEName", "GlueCEStateFreeCPUs"),
    ("2", "GLUE2ComputingShareMappingQueue", "GLUE2ComputingShareFreeSlots"),
])
def test_ldif(site, glue, name_key, cpus_key):
    cpus, run = site
    text = run("ldif", "--glue", glue)
    entries = truth.read_entries(text)
    queues = [entry for entry in entries.values() if name_key in entry]
    read = {unescaped(unquote_to_bytes(queue[name_key][0])): int(queue[cpus_key][0]) for queue in queues}
    assert read == cpus

    # bdii-update counts entries by "dn:", and LDAP ignores case in a DN.
    assert text.count("dn:") == len({dn.lower() for dn in entries})
    for dn, entry in entries.items():
        [(attribute, value, _)] = ldap.dn.str2dn(dn)[0]
        assert entry[attribute] == [value]
