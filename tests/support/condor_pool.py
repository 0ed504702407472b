"""A made-up HTCondor pool, for tests that change one fact at a time."""

import itertools
import json

from support import print_condor as condor, recordings
from support.program import glueq, write

NOW = 1800000000
CE = ["-pool", "ce.example.org:9619", "-name", "ce.example.org"]
CE_KNOBS = ["condor_config_val", *CE, "-schedd", "-dump", "-expand",
            "(^|^SCHEDD[.])(ARCH|MAX_JOBS_(PER_OWNER|SUBMITTED)|JOB_ROUTER_(ENTRIES|POLLING_PERIOD|"
            ".*MAX_JOBS.*)|(JOB_ROUTER_(ROUTE|TRANSFORM)|SUBMIT_REQUIREMENT)_.*)$"]
LIMIT_KNOBS = ["condor_config_val", "-negotiator", "-dump", "-expand", "(_LIMIT$|^CONCURRENCY_LIMIT_DEFAULT)"]
JOBS = condor.q_columns_without(*condor.NOT_OF_JOBS)
CE_JOBS = {**JOBS, "cores": ("int(xcount ?: RequestCpus)", 1)}
FACTORIES = condor.q_columns_without(*condor.NOT_OF_FACTORIES)
USERS = {"ann": "atlas", "al": "atlas", "bob": "cms", "eve": "lhcb"}
VOS = "[vo atlas]\nusers = ann\n[vo cms]\nusers = bob\n"
DOWN = (1, "", "out of order\n")


class Pool:
    """Each list holds the values of ads; `answers` replaces commands' output, by their argv."""

    def __init__(self, directory):
        self.directory, self.numbers = directory, itertools.count(1)
        self.jobs, self.ce_jobs, self.factories, self.slots, self.answers = [], [], [], [], {}
        self.records = [condor.ROOT_GROUP]
        self.daemons = [{"type": "Scheduler"}, {"type": "Negotiator"}]
        self.schedds = ["ce.example.org"]
        self.knobs = dict(condor.USUAL_KNOBS)
        self.ce_knobs = {"MAX_JOBS_SUBMITTED": 10000}
        self.limits = {"CONCURRENCY_LIMIT_DEFAULT": 2308032}

    def slot(self, machine, cpus, name="slot1", start=None, **values):
        """`start` is an expression, or a whole ad."""
        if start:
            values["start"] = start if start.startswith("[") else f"[ Start = {start} ]"
        self.slots.append({"machine": machine, "name": f"{name}@{machine}", "cpus": cpus,
                           "memory": cpus * 2048, "heard": NOW, **values})

    def job(self, user, count=1, to=None, **values):
        usual = {"id": next(self.numbers), "user": user, "submitted": NOW - 600, "now": NOW}
        (self.jobs if to is None else to).extend({**usual, "proc": proc, **values} for proc in range(count))

    def run(self, user, machine, cores=1, **values):
        """Beside the machine's partitionable slot, which shows what is left."""
        self.job(user, status=2, started=NOW - 300, cores=cores, **values)
        self.slot(machine, cores, f"slot1_{len(self.slots)}", type="Dynamic", state="Claimed",
                  limits=values.get("limits"), gpus=values.get("gpus"))

    def group(self, name, quota, used=0, surplus="no", **values):
        self.records.append(dict(values, name=name, is_group="true", quota=quota, used=used, surplus=surplus))

    def submitter(self, name, **values):
        self.records.append({"name": f"{name}@example.org", "is_group": "false", "ceiling": -1, **values})

    def transform(self, rules):
        self.knobs.update(JOB_TRANSFORM_NAMES="Site", JOB_TRANSFORM_Site=rules + "\n")

    def glueq(self, config, *words):
        def ads(columns, rows):
            return "".join(condor.ad(columns, **values) for values in rows)

        def listing(columns, rows, *options):
            return condor.q_listing(columns, *options), "".join(condor.q_ad(columns, **ad) for ad in rows)

        answers = [
            listing(JOBS, self.jobs, "-allusers"), listing(CE_JOBS, self.ce_jobs, *CE, "-allusers"),
            listing(FACTORIES, self.factories, "-allusers", "-factory"),
            (condor.SLOTS, ads(condor.SLOT_COLUMNS, self.slots)),
            (condor.SCHEDDS, "".join(condor.row(name, 1000, 0, 0, 0, 0) for name in self.schedds)),
            (condor.MAX_SUBMITTED, "2147483647\n"), (condor.KNOBS, condor.dump(self.knobs)),
            (CE_KNOBS, condor.dump(self.ce_knobs)), (LIMIT_KNOBS, condor.dump(self.limits)),
            (["condor_config_val", "-negotiator", "GROUP_NAMES"],
             " ".join(record["name"] for record in self.records[1:] if "quota" in record) + "\n"),
            (condor.RECORDS, ads(condor.RECORD_COLUMNS, self.records)),
            (condor.DAEMONS, ads(condor.DAEMON_COLUMNS, [{"heard": NOW, **ad} for ad in self.daemons])),
        ]
        recording = recordings.make(self.directory / f"recording{next(self.numbers)}",
                                    [(argv, self.answers.get(tuple(argv), text)) for argv, text in answers])
        with open(recording / "about.txt", "a") as about:
            about.write("glueq.host=ce.example.org\n")
        write(recording / "accounts.tsv", "".join(f"user\t{u}\t{g}\n" for u, g in USERS.items()))
        return glueq("--config", write(recording / "conf", config), "--replay", recording, *words)

    def read(self, config=VOS, *words):
        done = self.glueq(config, *(words or ["json"]))
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def cluster(self, *names, config=VOS):
        figures = self.read(config)["cluster"]
        return tuple(figures[name] for name in names)

    def of_vos(self, config=VOS, figure="FreeJobSlots"):
        return {vo["name"]: vo[figure] for vo in self.read(config)["queues"][0]["vos"]}

    def starts(self, *options):
        """The jobs of a size that start now."""
        return self.read("", "estimate", *options, "--json")["queues"][0]["starts_now"]
