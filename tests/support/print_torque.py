"""Prints a cluster of clusters.py as Torque 6.1 would."""

from xml.sax.saxutils import escape

from support import print_pbs as pbs
from support.print_pbs import HOST

FEATURES = pbs.FEATURES
QUEUES = ["qstat", "-Qf", "-1"]
SERVER = ["qstat", "-Bf", "-1"]
JOBS = ["qstat", "-x", "-t"]
SUMMARIES = ["qstat", "-x"]
NODES = ["pbsnodes", "-x"]


def elements(attributes):
    """`Resource_List.nodes` becomes an element within another. None is left out."""
    plain, nested = [], {}
    for key, value in attributes.items():
        if value is not None:
            parent, _, name = key.partition(".")
            element = f"<{name or key}>{escape(str(value))}</{name or key}>"
            (nested.setdefault(parent, []) if name else plain).append(element)
    return "".join(plain + [f"<{parent}>{''.join(parts)}</{parent}>" for parent, parts in nested.items()])


def document(tag, name_tag, records):
    body = "".join(f"<{tag}>{elements({name_tag: name, **attributes})}</{tag}>"
                   for name, attributes in records)
    return f"<Data>{body}</Data>\n"


def jobs_xml(records):
    return '<?xml version="1.0"?>\n' + document("Job", "Job_Id", records)


def nodes_xml(records):
    return document("Node", "name", records)


def slots(first, count):
    return f"{first}-{first + count - 1}" if count > 1 else str(first)


def job_records(cluster, first, with_tasks):
    for job in cluster.jobs:
        attributes = {
            **pbs.job_attributes(job, str),
            "exec_host": job.node and f"{job.node.name}/{slots(first.get(job.id, 0), job.cores)}",
            "Resource_List.nodes": f"1:ppn={job.cores}",
            "start_time": job.node and job.start,
        }
        if job.tasks == 1:
            yield f"{job.id}.{HOST}", attributes
        elif with_tasks:
            for index in range(1, job.tasks + 1):
                yield f"{job.id}[{index}].{HOST}", {**attributes, "job_array_id": index}
        else:
            yield f"{job.id}[].{HOST}", {**attributes, "job_state": "Q",
                                         "job_array_request": f"1-{job.tasks}"}


def node_records(cluster, first, on_node):
    for node in cluster.nodes:
        jobs = [f"{slots(first[job.id], job.cores)}/{job.id}.{HOST}" for job in on_node[node.name]]
        yield node.name, {
            "state": pbs.node_state(node, "job-exclusive"),
            "power_state": "Running",
            "np": node.cpus,
            "properties": ",".join(node.queues),
            "ntype": "cluster",
            "jobs": ",".join(jobs) or None,
            "status": f"state=free,ncpus={node.cpus},physmem={node.cpus << 21}kb,opsys=linux",
        }


def answers(cluster):
    first, on_node = pbs.take_slots(cluster)
    queues = pbs.queue_records(cluster, lambda job: job.tasks, "Complete", "resources_default.neednodes")
    return [
        (pbs.VERSION, "Version: 6.1.3\nCommit: \n"),
        (QUEUES, pbs.text("Queue: ", queues)),
        (SERVER, pbs.server_text("6.1.3")),
        (JOBS, jobs_xml(job_records(cluster, first, with_tasks=True))),
        (SUMMARIES, jobs_xml(job_records(cluster, first, with_tasks=False))),
        (NODES, nodes_xml(node_records(cluster, first, on_node))),
    ]
