"""glueq ldif, as a BDII provider."""

import re
import socket
import time

import ldap.dn
import pytest
from support import glue, recordings, truth
from support.glue import BUSY, SITE, VO_SECTIONS
from support.program import DATA, TOP, assert_fails, glueq, output, write

# Nodes, CPUs and memory in BUSY.
KINDS = [("6", "8", "32000"), ("2", "16", "64000"), ("2", "4", "16000")]
POLICY = DATA / "pbs-policy"


@pytest.fixture
def ldif(tmp_path):
    def run(config, *args, recording=BUSY):
        return output("-c", write(tmp_path / "glueq.conf", config), "--replay", recording, "ldif", *args)

    return run


@pytest.fixture
def entries(ldif):
    return lambda *args, **options: truth.read_entries(ldif(*args, **options))


@pytest.mark.parametrize("scenario", ["idle", "busy", "awkward", "big", "down"])
def test_glue1_is_true_without_configuration(scenario):
    recording = DATA / "slurm" / scenario
    truth.assert_true(recording / "truth.tsv", lambda form: glueq("--replay", recording, form), ["ldif"])


def test_host_is_the_machines(entries):
    (host,) = glue.ces(entries(""))["long"]["GlueCEInfoHostName"]
    assert host.lower().split(".")[0] == socket.gethostname().lower().split(".")[0]


def test_without_vos_a_share_is_a_queue(entries):
    published = entries(SITE)
    shares = glue.shares(published)
    rows = truth.read_table(BUSY / "truth.tsv")
    assert shares.keys() == {(row["queue"], None) for row in rows}
    for row in rows:
        true, share = truth.expected(row), shares[row["queue"], None]
        for name in ("RunningJobs", "SuspendedJobs", "TotalJobs", "MaxWallTime"):
            assert share[name] == true[name]
        assert int(share["WaitingJobs"]) == int(true["WaitingJobs"]) - int(row["suspended"])
        known = int(share["EstimatedAverageWaitingTime"]) < 999999999
        assert known == (row["status"] == "Production")
    assert not glue.of_class(published, "GlueCEAccessControlBase")
    assert not glue.of_class(published, "GLUE2Policy")


def test_vo_counts_are_true(entries):
    glue.assert_vo_truth(entries(SITE + VO_SECTIONS), BUSY)


def test_queue_settings(entries):
    published = entries(
        SITE + VO_SECTIONS + "[queue ops]\nvos = ops\n[queue paused]\nhidden = yes\n"
        "[queue long]\nstatus = Draining\nMaxWallTime = 119\n"
    )
    assert "paused" not in glue.ces(published)
    assert glue.ces(published)["ops"]["GlueCEAccessControlBaseRule"] == ["VO:ops"]
    assert [vo for queue, vo in glue.shares(published) if queue == "ops"] == ["ops"]
    assert glue.ces(published)["long"]["GlueCEPolicyMaxWallClockTime"] == ["1"]
    share = glue.shares(published)["long", "cms"]
    assert (share["ServingState"], share["FreeSlots"]) == ("draining", "0")
    assert share["MaxWallTime"] == share["DefaultWallTime"] == "119"


@pytest.mark.parametrize("more", ["", "flavour = arc", "flavour = htcondor-ce\nendpoints = b, c"])
def test_every_parent_comes_first_and_every_key_leads_somewhere(entries, more):
    site = (TOP / "contrib/bdii/egi-site.conf").read_text()
    published = entries(f"{site}[ce]\nsoftware = A, B-1\n{more}")
    seen = {"Mds-Vo-name=resource,o=grid", "GLUE2GroupID=resource,o=glue"}
    ids = set()
    for dn, entry in published.items():
        ((attribute, value, _),) = ldap.dn.str2dn(dn)[0]
        assert entry[attribute] == [value]
        assert dn.partition(",")[2] in seen
        seen.add(dn)
        ids |= {value, f"{attribute}={value}"}
    keys = {
        value
        for entry in published.values()
        for name, values in entry.items()
        for value in values
        if name.endswith("Key") and "Domain" not in name
    }
    assert keys - ids == {"GlueSiteUniqueID=EXAMPLE-SITE"}


@pytest.mark.parametrize(
    "config, args, roots",
    [
        ("", [], {"o=grid", "o=glue"}),
        ("", ["--glue", "1"], {"o=grid"}),
        ("", ["--glue=2"], {"o=glue"}),
        ("glue = 1", [], {"o=grid"}),
        ("glue = 1", ["--glue", "both"], {"o=grid", "o=glue"}),
    ],
)
def test_choice_of_schemas(entries, config, args, roots):
    assert {dn.rpartition(",")[2] for dn in entries(SITE + config, *args)} == roots


def test_bases_and_ids_are_settings(entries):
    published = entries(
        SITE + "base = Mds-Vo-name=local, o=grid\nglue2_base = o=glue\nport = 9619\nlrms_type = pbs\n"
        "ce_id = {host}:{port}/cream-{lrms}-{queue}\nservice_id = {HOST}_CE\n"
        "share_id = {queue}_{vo}_{host}\n[vo cms]\n"
    )
    assert "GlueCEUniqueID=ce.example.org:9619/cream-pbs-long,Mds-Vo-name=local,o=grid" in published
    assert "GLUE2ShareID=long_cms_ce.example.org,GLUE2ServiceID=ce.example.org_CE,o=glue" in published


def test_no_fact_is_invented(entries):
    published = entries(SITE)
    seen = [
        {"ArchitecturePlatformType": "x86_64", "ArchitectureSMPSize": cpus, "MainMemoryRAMSize": memory}
        for _, cpus, memory in KINDS
    ]
    assert glue.each(published, "GlueSubCluster", "GlueHost") == seen
    for environment in glue.each(published, "GLUE2Resource", "GLUE2ExecutionEnvironment"):
        assert (environment["Platform"], environment["OSFamily"]) == ("amd64", "UNDEFINEDVALUE")
        assert environment["ConnectivityIn"] == environment["ConnectivityOut"] == "UNDEFINED"
    assert not [name for entry in published.values() for name in entry if re.search("Scaling|Physical", name)]
    assert not glue.of_class(published, "GLUE2Benchmark")


def test_configured_facts_reach_both_schemas(entries):
    published = entries(SITE + "node_memory = 2G\noutbound = yes\nhepspec06 = 11.5\nsi00 = 0070\n")
    host = glue.single(glue.only(published, "GlueSubCluster"), "GlueHost")
    environment = glue.single(glue.only(published, "GLUE2Resource"), "GLUE2ExecutionEnvironment")
    assert host["MainMemoryRAMSize"] == environment["MainMemorySize"] == "2048"
    assert host["NetworkAdapterOutboundIP"] == environment["ConnectivityOut"] == "TRUE"
    assert host["BenchmarkSI00"] == "70"
    assert glue.only(published, "GLUE2Benchmark")["GLUE2BenchmarkValue"] == ["11.5"]


def test_each_kind_of_node_is_linked_from_its_queues(entries):
    published = entries(SITE + "physical_cpus = 12\n")
    environments = glue.each(published, "GLUE2Resource", "GLUE2ExecutionEnvironment")
    assert [(e["TotalInstances"], e["LogicalCPUs"], e["MainMemorySize"]) for e in environments] == KINDS
    first = "urn:ogf:ExecutionEnvironment:ce.example.org"
    large, small = first + "-16cpu-64000mb", first + "-4cpu-16000mb"
    linked = {
        share["GLUE2ComputingShareMappingQueue"][0]: share["GLUE2ShareResourceForeignKey"]
        for share in glue.of_class(published, "GLUE2Share").values()
    }
    assert linked["long"] == [first, large, small]
    assert (linked["short"], linked["ops"]) == ([first, large], [small])
    subclusters = glue.each(published, "GlueSubCluster", "GlueSubCluster")
    assert subclusters[0]["UniqueID"] == "ce.example.org"
    assert [s["LogicalCPUs"] for s in subclusters] == ["48", "32", "8"]
    assert sum(int(s["PhysicalCPUs"]) for s in subclusters) == 12


def test_a_down_node_that_shows_no_memory_is_no_environment_of_its_own(entries):
    """wn008 has never answered. Eight other nodes have its 8 CPUs, and all have 24681188 kB."""
    published = entries(SITE, recording=DATA / "pbs/openpbs-busy")
    environments = glue.each(published, "GLUE2Resource", "GLUE2ExecutionEnvironment")
    assert [(e["TotalInstances"], e["LogicalCPUs"], e["MainMemorySize"]) for e in environments] == [
        ("9", "8", "24102"), ("3", "4", "24102"), ("1", "16", "24102")]
    subclusters = glue.each(published, "GlueSubCluster", "GlueSubCluster")
    assert [s["LogicalCPUs"] for s in subclusters] == ["72", "12", "16"]


def test_glue1_has_the_default_and_the_obtainable_time(entries):
    long = glue.single(glue.ces(entries("[queue long]\nMaxCPUTime = 2h"))["long"], "GlueCEPolicyMax")
    assert (long["WallClockTime"], long["ObtainableWallClockTime"]) == ("1440", "4320")
    assert long["CPUTime"] == long["ObtainableCPUTime"] == "120"


def test_software_and_benchmarks(entries):
    published = entries(SITE + "software = ENV/PROXY, APPS/A-B-1.2-3\nhepscore23 = 16.5\nhepspec06 = 11\n")
    software = glue.each(published, "GLUE2ApplicationEnvironment", "GLUE2ApplicationEnvironmentApp")
    assert software == [{"Name": "ENV/PROXY"}, {"Name": "APPS/A-B", "Version": "1.2-3"}]
    benchmarks = [(b["Type"], b["Value"]) for b in glue.each(published, "GLUE2Benchmark", "GLUE2Benchmark")]
    assert benchmarks == [("hep-spec06", "11"), ("hepscore23", "16.5")] * len(KINDS)
    host = glue.each(published, "GlueSubCluster", "GlueHost")[0]
    assert host["ProcessorOtherDescription"] == "Benchmark=11-HEP-SPEC06,Benchmark=16.5-HEPscore23"


def test_gpus_are_other_info(entries):
    def infos(name):
        found = glue.of_class(published, name).values()
        return [[info for info in entry["GLUE2EntityOtherInfo"] if "GPU" in info] for entry in found]

    published = entries(SITE, recording=POLICY / "gpus")
    assert infos("GLUE2Resource") == [[], ["GPUs=2"]]
    assert infos("GLUE2Manager") + infos("GLUE2Share") == [["TotalGPUs=2", "FreeGPUs=1"]] * 3


def test_shorter_jobs_have_their_slots(entries):
    """Two of three nodes are reserved from just under 30 minutes ahead."""
    shares = glue.shares(entries(SITE + "[vo atlas]", recording=POLICY / "reservation-soon"))
    assert shares["grid", "atlas"]["FreeSlotsWithDuration"] == "4 12:1740"
    assert shares["short", "atlas"]["FreeSlotsWithDuration"] == "12"


@pytest.mark.parametrize("flavour", ["", "flavour = arc\n", "flavour = htcondor-ce\n"])
def test_a_refused_vo_is_nowhere(ldif, flavour):
    text = ldif(SITE + flavour + "[vo atlas]\n[vo cms]\n", recording=POLICY / "acl-both")
    published = truth.read_entries(text)
    assert glue.views(published).keys() == glue.shares(published).keys() == {("grid", "atlas")}
    assert "cms" not in text


def test_a_queue_that_refuses_every_vo_has_no_share(entries):
    published = entries(SITE + "[vo cms]\n", recording=POLICY / "acl-both")
    assert "GlueCEAccessControlBase" not in glue.ces(published)["grid"]["objectClass"]
    assert not glue.shares(published) and not glue.of_class(published, "GLUE2Policy")


def test_token_issuers_are_no_rules(ldif):
    text = ldif("[vo cms]\nissuers = https://a.example.org/\nfqans = https://b.example.org/, /cms\n")
    assert set(re.findall("VOMS:.*", text)) == {"VOMS:/cms"}


def test_an_arc_ce_as_dirac_and_jalien_read_it(entries):
    published = entries(SITE + "flavour = arc\n" + VO_SECTIONS)
    for share in glue.of_class(published, "GLUE2Share").values():
        assert share["GLUE2ShareID"][0].startswith("urn:ogf:ComputingShare:ce.example.org:")
        assert "GLUE2ShareEndpointForeignKey" not in share
        (endpoint,) = share["GLUE2ComputingShareComputingEndpointForeignKey"]
        assert endpoint.endswith(":emies:https://ce.example.org:443/arex")
    shares = glue.shares(published)
    assert [shares[queue, "ops"]["MaxSlotsPerJob"] for queue in ("ops", "long")] == ["4", "47"]
    # Four of cms's tasks wait in both short and long.
    of_cms = [share for (_, vo), share in shares.items() if vo == "cms"]
    sums = [sum(int(share[name]) for share in of_cms) for name in ("RunningJobs", "WaitingJobs", "TotalJobs")]
    assert sums == [3, 10, 13]


def test_with_a_flavour_the_shares_add_up_to_the_service(entries):
    published = entries(SITE + "flavour = arc\n")
    service = glue.single(glue.only(published, "GLUE2Service"), "GLUE2ComputingService")
    assert len(service) == 4
    for name, count in service.items():
        assert sum(int(share[name]) for share in glue.shares(published).values()) == int(count)


def test_an_htcondor_ce_has_one_share_for_a_vo_on_all_its_hosts(entries):
    ce = "port = 2119\nflavour = HTCondor-CE\nendpoints = ce2.example.org, CE.example.org\n"
    published = entries(SITE + ce + VO_SECTIONS)
    endpoints = [(e["ID"], e["URL"]) for e in glue.each(published, "GLUE2Endpoint", "GLUE2Endpoint")]
    hosts = ("ce.example.org", "ce2.example.org")
    assert endpoints == [(f"{host}_HTCondorCE", f"condor://{host}:2119") for host in hosts]
    assert len(glue.of_class(published, "GLUE2AccessPolicy")) == 2
    for share in glue.of_class(published, "GLUE2Share").values():
        assert share["GLUE2ShareEndpointForeignKey"] == [name for name, _ in endpoints]
    shares = glue.shares(published)
    assert list(shares) == [("long", vo) for vo in glue.VOS]
    wanted = {"ServingState": "production", "MaxWallTime": "259200", "RunningJobs": "3", "WaitingJobs": "10"}
    assert wanted.items() <= shares["long", "cms"].items()


def test_an_htcondor_ce_counts_the_jobs_behind_a_route(entries):
    shares = glue.shares(entries(SITE + "flavour = htcondor-ce\n[vo cms]\n", recording=POLICY / "route-only"))
    assert {key: share["UsedSlots"] for key, share in shares.items()} == {("entry", "cms"): "2"}


def test_endpoints_need_their_hosts_in_the_templates(tmp_path):
    config = write(tmp_path / "glueq.conf", "[ce]\nendpoints = b\nendpoint_url = https://a/\n")
    assert_fails(glueq("-c", config, "--replay", BUSY, "ldif"), "glueq.conf", "{host}", status=2)


def test_awkward_names_stay_apart_and_within_what_bdii_takes(ldif, tmp_path):
    recording = glue.with_queues(tmp_path / "odd", glue.AWKWARD_NAMES)
    config = "[ce]\nhost = ce.gdn\nos_name = dn: é\n[vo cdn]\nfqans = /a/dn:x /b /B\n[vo x]\nfqans = /b\n"
    text = ldif(config, recording=recording)
    published = truth.read_entries(text)
    assert text.isascii() and not re.search(r"^( |version:|\w+: *$)", text, re.M)
    assert text.count("dn:") == len({dn.lower() for dn in published}) == text.count("\n\n")
    for dn, entry in published.items():
        assert dn.isascii() and " " not in dn
        for values in entry.values():
            assert len({value.lower() for value in values}) == len(values)
            assert all("dn:" not in value and (value.isascii() or "o=glue" in dn) for value in values)
    for cpus, (in_glue1, in_glue2) in enumerate(glue.AWKWARD_NAMES.values(), 1):
        assert glue.ces(published)[in_glue1]["GlueCEInfoTotalCPUs"] == [str(cpus)]
        assert glue.shares(published)[in_glue2, "cdn"]["FreeSlots"] == str(cpus)
    assert glue.ces(published)["long"]["GlueCEUniqueID"] == ["ce.gdN:2119/jobmanager-slurm-long"]


def test_a_site_of_many_megabytes_arrives_whole_or_fails(tmp_path):
    config = write(tmp_path / "glueq.conf", SITE + "".join(f"[vo v{n}]\n" for n in range(50)))
    options = ("-c", config, "--replay", glue.with_queues(tmp_path / "many", [f"q{n}" for n in range(120)]))
    text = output(*options, "ldif")
    assert len(text) > 16 << 20 and text.startswith("dn: GlueCEUniqueID")
    for kind in ("GlueVOViewLocalID", "GLUE2ShareID"):
        dns = re.findall(f"\n\ndn: {kind}.*", text)
        assert len(dns) == len(set(dns)) == 120 * 50
    with open("/dev/full", "w") as full:
        done = glueq(*options, "ldif", stdout=full)
    assert done.returncode == 1 and "cannot write the output: No space left" in done.stderr


def test_a_template_that_runs_names_together_loses_no_share(entries, tmp_path):
    recording = glue.with_queues(tmp_path / "queues", ["a", "a_b"])
    published = entries(SITE + "share_id = {queue}_{vo}\n[vo b_c]\n[vo c]\n", recording=recording)
    assert len(glue.shares(published)) == 4


@pytest.mark.parametrize(
    "line, words",
    [
        ("host = ce.example.org:8443", "letters, digits"),
        ("port = 70000", "a port"),
        ("flavour = cream", "arc or htcondor-ce"),
        ("endpoints = a, b:9619", "letters, digits"),
        ("glue = 3", "1, 2 or both"),
        ("base = resource", "expected a DN"),
        ("base = o=größe", "ASCII"),
        ("glue2_base = o=dn:x", "'dn:'"),
        ("ce_id = {host}", "{queue} is missing"),
        ("ce_id = {queue}{queue}", "only once"),
        ("share_id = {host}:{queue}", "{vo} is missing"),
        ("service_id = {queue}", "{queue} has no meaning"),
        ("service_id = {hots}", "{hots}"),
        ("cluster_id = two words", "without blanks"),
        ("software = A, b, a", "listed twice"),
        ("si00 = 1.5", "whole number"),
        ("hepspec06 = fast", "a number"),
        ("quality_level = good", "production"),
        ("os_name = caf\udce9", "UTF-8"),
    ],
)
def test_bad_settings(tmp_path, line, words):
    config = tmp_path / "glueq.conf"
    config.write_text(f"[ce]\n{line}\n", encoding="utf-8", errors="surrogateescape")
    assert_fails(glueq("-c", config, "--replay", BUSY, "ldif"), "glueq.conf:2", words, status=2)


@pytest.mark.parametrize("args, words", [(["--glue", "1.3"], "1, 2 or both"), (["a.ldif"], "--plugin")])
def test_bad_usage(args, words):
    assert_fails(glueq("--replay", BUSY, "ldif", *args), words, status=2)


def test_outage_gives_the_last_figures_and_then_no_data(tmp_path):
    config = write(tmp_path / "glueq.conf", SITE + VO_SECTIONS)
    down = recordings.copy(DATA / "slurm/down", tmp_path / "down")
    (tmp_path / "state").mkdir()
    common = ["-c", config, "--state-dir", tmp_path / "state", "ldif", "--replay"]
    good = output(*common, BUSY)
    then = recordings.time_of(BUSY)
    assert time.strftime("CreationTime: %Y-%m-%dT%H:%M:%SZ", time.gmtime(then)) in good

    recordings.set_time(down, then + 600)
    done = glueq(*common, down)
    assert (done.returncode, done.stdout) == (1, good)

    recordings.set_time(down, then + 601)
    done = glueq(*common, down)
    assert done.returncode == 1 and done.stderr
    published = truth.read_entries(done.stdout)
    assert published.keys() == truth.read_entries(good).keys()
    glue.assert_no_data(published)
    assert glue.only(published, "GLUE2Endpoint")["GLUE2EndpointServingState"] == ["closed"]
