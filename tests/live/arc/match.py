"""Prints the queues that ARC's broker finds in a BDII, a line for each request in xRSL.

Usage: match.py CLIENT.conf URL REQUEST...
"""

import os
import sys

import arc

config = arc.UserConfig(sys.argv[1])
information = arc.Endpoint(sys.argv[2], arc.Endpoint.COMPUTINGINFO, "org.nordugrid.ldapglue2")
services = arc.ComputingServiceRetriever(config, [information])
services.wait()
for request in sys.argv[3:]:
    jobs = arc.JobDescriptionList()
    assert arc.JobDescription.Parse(f'&(executable="/bin/true"){request}', jobs)
    broker = arc.Broker(config, jobs[0], "Random")
    targets = arc.ExecutionTargetSorter(broker, services)
    print(*sorted({target.ComputingShare.MappingQueue for target in targets.getMatchingTargets()}))
sys.stdout.flush()
os._exit(0)  # the library's threads may hang at exit
