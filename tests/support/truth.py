"""Compares what glueq publishes with a truth.tsv, which comes from what was submitted."""

import csv
import io
import json
import xml.etree.ElementTree as ET

import ldif

from support.program import assert_fails, by_name

STATES = ("running", "exiting", "queued", "held", "deferred", "suspended", "other")
RESPONSE_TIMES = ("EstimatedResponseTime", "WorstResponseTime")
NO_DATA_SECONDS = "2146660842"


def read_table(path):
    with open(path, encoding="utf-8") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def expected(row):
    """A row's figures, as text. Those that it gives as `-` are left out."""
    jobs = {state: int(row[state]) for state in STATES}
    running = jobs["running"] + jobs["exiting"]
    figures = {
        "Status": row["status"],
        "RunningJobs": running,
        "WaitingJobs": sum(jobs.values()) - running,
        "TotalJobs": sum(jobs.values()),
        **{f"{state.title()}Jobs": jobs[state] for state in STATES[1:]},
        "RunningCores": row["running_cores"],
        "QueuedCores": row["queued_cores"],
        "TotalCPUs": row["total_cpus"],
        "FreeCPUs": row["free_cpus"],
        "MaxWallTime": row["max_walltime_s"],
    }
    return {name: str(value) for name, value in figures.items() if value != "-"}


def read_truth(path):
    return {row["queue"]: expected(row) for row in read_table(path)}


def read_json(text):
    queues = by_name(json.loads(text)["queues"])
    return {name: {key: str(value) for key, value in queue.items()} for name, queue in queues.items()}


def read_xml(text, cluster="Queues"):
    nodes = ET.fromstring(text.encode()).findall(f"cluster[@name='{cluster}']/node")
    return {node.attrib["name"]: {param.attrib["name"]: param.text for param in node} for node in nodes}


def read_entries(text):
    """LDIF through python-ldap: {dn: {attribute: [values]}}."""
    parser = ldif.LDIFRecordList(io.StringIO(text))
    parser.parse()
    return {
        dn: {name: [value.decode() for value in values] for name, values in entry.items()}
        for dn, entry in parser.all_records
    }


def read_ldif(text):
    """GLUE 1's GlueCE entries, with the figures' own names. MaxWallTime stays in minutes."""
    renamed = {"GlueCEInfoTotalCPUs": "TotalCPUs", "GlueCEPolicyMaxObtainableWallClockTime": "MaxWallTime"}
    return {
        entry["GlueCEName"][0]: {
            renamed.get(name, name.removeprefix("GlueCEState")): values[0] for name, values in entry.items()
        }
        for entry in read_entries(text).values()
        if "GlueCEName" in entry
    }


def as_glue1(figures):
    kept = ("Status", "RunningJobs", "WaitingJobs", "TotalJobs", "FreeCPUs", "TotalCPUs")
    glue = {name: value for name, value in figures.items() if name in kept}
    if "MaxWallTime" in figures:
        glue["MaxWallTime"] = str(int(figures["MaxWallTime"]) // 60)
    return glue


def assert_response_times(true, got):
    """Known in Production with a CPU, else unknown. Without a true CPU count either will do."""
    typical, worst = (got.get(name, "") for name in RESPONSE_TIMES)
    known = [time.isdigit() and time != NO_DATA_SECONDS for time in (typical, worst)]
    if true["Status"] != "Production" or true.get("TotalCPUs") == "0":
        assert not any(known)
    elif "TotalCPUs" in true:
        assert all(known) and int(typical) <= int(worst)


def assert_published(form, text, truth):
    published = {"json": read_json, "ldif": read_ldif, "xml": read_xml}[form](text)
    assert published.keys() == truth.keys()
    for queue, figures in truth.items():
        got = published[queue]
        wanted = as_glue1(figures) if form == "ldif" else figures
        assert {name: got.get(name) for name in wanted} == wanted, f"{form}: queue {queue}"
        assert_response_times(figures, got)
        if form == "json" and "MaxWallTime" not in figures:
            assert not got["MaxWallTime"].isdigit()


def assert_true(truth_file, run, forms=("json", "ldif", "xml")):
    """`run(form)` runs glueq. A truth without rows is an outage, which must fail."""
    truth = read_truth(truth_file)
    for form in forms:
        done = run(form)
        if truth:
            assert done.returncode == 0, done.stderr
            assert_published(form, done.stdout, truth)
        else:
            assert_fails(done)
