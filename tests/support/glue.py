"""Reads GLUE's entries the way clients select them, and makes inputs for them."""

import re

from support import recordings, truth
from support.program import DATA

BUSY = DATA / "slurm/busy"
VOS = ("alice", "atlas", "cms", "ops")
SITE = "[ce]\nhost = ce.example.org\nsite = EXAMPLE-SITE\n"
VO_SECTIONS = "".join(f"[vo {vo}]\n" for vo in VOS)

# Each name, and how GLUE 1 and GLUE 2 show it.
AWKWARD_NAMES = {
    "a dn: b": ("a d%6E: b", "a d%6E: b"),
    "cdn": ("cdn", "cdn"),
    "größe": ("gr%C3%B6%C3%9Fe", "größe"),
    "x=1+y": ("x=1+y", "x=1+y"),
    "Long": ("Long", "Long"),
    "long": ("long", "long"),
    "LONG": ("LONG", "LONG"),
    ":<#\"';\\>": (":<#\"';\\>", ":<#\"';\\>"),
}


def with_queues(target, names):
    """A recording of an idle Slurm. The Nth of these queues has N CPUs."""
    recording = recordings.copy(DATA / "slurm/idle", target)
    lines = [f"{name}|up|1:00:00|n/a|0/{n}/0/{n}|4000|0|idle|wn{n}\n" for n, name in enumerate(names, 1)]
    (recording / "sinfo.txt").write_text("".join(lines), encoding="utf-8")
    return recording


def of_class(entries, name):
    return {dn: entry for dn, entry in entries.items() if name in entry["objectClass"]}


def only(entries, name):
    (entry,) = of_class(entries, name).values()
    return entry


def single(entry, prefix):
    """The attributes with this prefix, without it."""
    return {name[len(prefix):]: values[0] for name, values in entry.items() if name.startswith(prefix)}


def each(entries, name, prefix):
    """single() of each entry of a class, in their order."""
    return [single(entry, prefix) for entry in of_class(entries, name).values()]


def ces(entries):
    return {entry["GlueCEName"][0]: entry for entry in of_class(entries, "GlueCE").values()}


def views(entries):
    """{(queue, VO): state}, found through the access rule and the chunk key."""
    queues = {f"GlueCEUniqueID={ce['GlueCEUniqueID'][0]}": name for name, ce in ces(entries).items()}
    return {
        (queues[view["GlueChunkKey"][0]], rule.removeprefix("VO:")): single(view, "GlueCEState")
        for view in of_class(entries, "GlueVOView").values()
        for rule in view["GlueCEAccessControlBaseRule"]
        if rule.startswith("VO:")
    }


def shares(entries):
    """{(queue, VO): attributes}, found through the mapping policy. The VO is None without one."""
    vos = {
        policy["GLUE2MappingPolicyShareForeignKey"][0]: policy["GLUE2PolicyRule"][0].removeprefix("VO:")
        for policy in of_class(entries, "GLUE2MappingPolicy").values()
    }
    return {
        (share["GLUE2ComputingShareMappingQueue"][0], vos.get(share["GLUE2ShareID"][0])): single(
            share, "GLUE2ComputingShare"
        )
        for share in of_class(entries, "GLUE2ComputingShare").values()
    }


def assert_vo_truth(entries, directory, refused=()):
    """Both schemas hold a recording's or lab's groups.tsv, for every queue and each of VOS
    but the `refused` pairs."""
    queues = {row["queue"]: row for row in truth.read_table(directory / "truth.tsv")}
    counts = {(queue, vo): (0, 0) for queue in queues for vo in VOS if (queue, vo) not in refused}
    for row in truth.read_table(directory / "groups.tsv"):
        counts[row["queue"], row["group"]] = int(row["running_or_exiting"]), int(row["all_others"])
    glue1, glue2 = views(entries), shares(entries)
    for queue in {queue for queue, _ in refused}:  # a plugin cannot remove a static share
        assert glue2.pop((queue, "NONE"), {"ServingState": "closed"})["ServingState"] == "closed"
    assert glue1.keys() == glue2.keys() == counts.keys()
    for key, (running, waiting) in counts.items():
        view, share, queue = glue1[key], glue2[key], queues[key[0]]
        assert (int(view["RunningJobs"]), int(view["WaitingJobs"])) == (running, waiting), key
        assert int(share["RunningJobs"]) == running, key
        assert int(share["WaitingJobs"]) + int(share["SuspendedJobs"]) == waiting, key
        assert int(view["TotalJobs"]) == int(share["TotalJobs"]) == running + waiting, key
        assert share["ServingState"] == queue["status"].lower()
        assert share["MaxWallTime"] == queue["max_walltime_s"]
    for name, queue in queues.items():
        own = [share for key, share in glue2.items() if key[0] == name]
        assert sum(int(share["SuspendedJobs"]) for share in own) == int(queue["suspended"])
        assert sum(int(share["UsedSlots"]) for share in own) == int(queue["running_cores"])


def assert_no_data(entries):
    """Closed, with GLUE 1's customary values and without any count in GLUE 2."""
    states = [single(ce, "GlueCEState") for ce in ces(entries).values()] + list(views(entries).values())
    assert states and shares(entries)
    assert {ce["GlueCEStateStatus"][0] for ce in ces(entries).values()} == {"Closed"}
    for state in states:
        assert (state.pop("Status", "Closed"), state.pop("WaitingJobs")) == ("Closed", "444444")
        assert state.pop("EstimatedResponseTime") == state.pop("WorstResponseTime") == "2146660842"
        assert set(state.values()) == {"0"}
    for share in shares(entries).values():
        assert share["ServingState"] == "closed"
        assert not [name for name in share if re.fullmatch(r"(?!Max).*(Jobs|Slots|WaitingTime)", name)]
    assert not single(only(entries, "GLUE2ComputingService"), "GLUE2ComputingService")


def static_ldif(queues, vos=VOS):
    """A CREAM site's files: the examples in tests/data/ldif, repeated for each queue and VO."""
    text = "".join((DATA / "ldif" / name).read_text() for name in ("glue13.ldif", "glue2.ldif"))
    text = text.replace("ShareTotalJobs: 15\n", "ShareTotalJobs: 15\nGLUE2ComputingShareSuspendedJobs: 9\n")
    records = {}
    for queue in queues:
        for vo in vos:
            for record in text.replace("long", queue).replace("atlas", vo).strip().split("\n\n"):
                records.setdefault(record.partition("\n")[0], record + "\n\n")
    return "".join(records.values())
