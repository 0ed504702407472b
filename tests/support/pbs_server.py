"""A PBS or Torque server whose answers a test makes up."""

import json
import shutil

from support import print_pbs as pbs, print_torque as torque, recordings
from support.program import by_name, glueq, write

NOW = 1800000000
OPEN = {"queue_type": "Execution", "enabled": True, "started": True}


def job(state="Q", **more):
    """In a keyword, `R_` stands for `Resource_List.`."""
    more = {key.replace("R_", "Resource_List."): value for key, value in more.items()}
    return {"Job_Owner": "ann@ce", "job_state": state, "queue": "q", "substate": 10, **more}


def vnode(cpus=8, used=0, state="free", **more):
    more = {key.replace("A_", "resources_available."): value for key, value in more.items()}
    return {"Mom": "host", "state": state, "resources_available.ncpus": cpus,
            "resources_assigned.ncpus": used, **more}


class Server:
    """Runs glueq on answers given as {name: attributes}, or as text."""

    def __init__(self, directory, **groups_of_user):
        """A user's groups are between colons, with the primary one first."""
        self.directory, self.users = directory, groups_of_user.items()

    def run(self, answers, config):
        shutil.rmtree(self.directory / "recording", ignore_errors=True)
        recording = recordings.make(self.directory / "recording", answers, now=NOW)
        write(recording / "accounts.tsv", "".join(
            f"user\t{user}\t{groups.split(':')[0]}\ngroups\t{user}\t{groups}\n"
            for user, groups in self.users))
        self.options = ("--config", write(self.directory / "conf", config), "--replay", recording)
        self.done = glueq(*self.options, "json")
        if self.done.returncode != 0:
            return None
        document = json.loads(self.done.stdout)
        return {"cluster": document["cluster"], **by_name(document["queues"])}

    @staticmethod
    def settings(dialect, queues, server):
        queues = {name: {**OPEN, **more} for name, more in (queues or {"q": {}}).items()}
        server = {"query_other_jobs": True, **(server or {})}
        return [(dialect.QUEUES, pbs.text("Queue: ", queues.items())),
                (dialect.SERVER, pbs.text("Server: ", [("ce", server)]))]

    def openpbs(self, jobs="", nodes=None, queues=None, server=None, config="", more=()):
        return self.run([
            *more, (pbs.VERSION, "pbs_version = 2022.1.7\n"), *self.settings(pbs, queues, server),
            (pbs.JOBS, jobs if isinstance(jobs, str) else pbs.text("Job Id: ", jobs.items())),
            (pbs.NODES, pbs.text("", (nodes or {"n": vnode()}).items(), indent=5)),
        ], config)

    def torque(self, jobs=None, nodes=None, queues=None, server=None, summaries=None, config="", more=()):
        return self.run([
            *more, (pbs.VERSION, "Version: 6.1.3\n"), *self.settings(torque, queues, server),
            (torque.JOBS, torque.jobs_xml((jobs or {}).items())),
            (torque.SUMMARIES, torque.jobs_xml((summaries or {}).items())),
            (torque.NODES, torque.nodes_xml((nodes or {"n": {"state": "free", "np": 8}}).items())),
        ], config)


def assert_has(figures, **wanted):
    assert {name: figures[name] for name in wanted} == wanted
