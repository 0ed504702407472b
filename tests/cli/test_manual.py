"""Holds the README, the manual and the man pages to the programs."""

import re
import shlex
import textwrap

import pytest

from support import recordings, truth
from support.manual import links
from support.program import BUILD, DATA, TOP, figures, glueq, output, run, write

PAGES = [TOP / "README.md", *sorted((TOP / "docs").rglob("*.md"))]
BUSY = DATA / "slurm/busy"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(TOP)))


def blocks(page):
    """The indented examples."""
    found = re.findall(r"(?<=\n\n)(?: {4}.*\n|\n(?= {4}))+", page.read_text())
    return [textwrap.dedent(block) for block in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@each_page
def test_links_and_anchors_resolve(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path), path


@pytest.mark.parametrize("folder", ["docs", "docs/dev"])
def test_the_index_leads_to_every_page(folder):
    index = TOP / folder / "README.md"
    assert set(index.parent.glob("*.md")) - {path for path, _ in links(index)} == {index}


def test_pages_that_the_code_names_exist():
    folders = ["src", "backends", "contrib", "schema", "tests/bench", "tests/cli", "tests/live"]
    texts = [path.read_bytes() for folder in folders for path in (TOP / folder).rglob("*") if path.is_file()]
    named = {name.decode() for text in texts for name in re.findall(rb"\bdocs/[\w/-]+\.md", text)}
    assert named and not [name for name in named if not (TOP / name).exists()]


def man_sections(name):
    """The heading and text of each section and subsection, without changes of font."""
    text = re.sub(r"\\f[BIRP]", "", (TOP / "docs" / name).read_text().replace("\\-", "-"))
    parts = re.split(r'^\.S[HS] "?(.*?)"?\n', text, flags=re.M)
    return list(zip(parts[1::2], parts[2::2]))


def tags(text):
    """The lines that head the items of a man page's list."""
    return re.findall(r"^\.T[PQ]\n\.\w+ (.*)", text, re.M)


def options_in_man(name, heading):
    texts = [text for title, text in man_sections(name) if title.split()[0] == heading]
    return sorted(re.findall(r"--[a-z-]+", " ".join(tags("".join(texts)))))


def options_in_help(text):
    return sorted(re.findall(r"^  (?:-., )?(--[a-z-]+)", text, re.M))


def test_man_page_has_exactly_the_commands_and_their_options():
    listing, common = output("--help").split("Commands:")[1].split("\n\n")[:2]
    commands = re.findall(r"^  ([a-z]+) ", listing, re.M)
    assert {title.split()[0] for title, _ in man_sections("glueq.1") if title[0].islower()} == set(commands)
    assert options_in_man("glueq.1", "OPTIONS") == options_in_help(common) != []
    for command in commands:
        own = output(command, "--help").split("Options of every command:")[0]
        assert options_in_man("glueq.1", command) == options_in_help(own), command


def test_meters_man_page_has_exactly_its_options():
    shown = run(BUILD / "glueq-meter", "--help").stdout
    assert options_in_man("glueq-meter.1", "OPTIONS") == options_in_help(shown) != []


def keys_in_code():
    """By section, which a table's rows name by their struct: ce_config, condor_settings."""
    keys = {}
    for path in [*TOP.glob("src/**/*.c"), *TOP.glob("backends/**/*.c")]:
        text = path.read_text().replace("\\\n", "")
        for macro, rows in re.findall(r"^#define (\w+_SETTINGS)\(type\)(.*)", text, re.M):
            text = re.sub(rf"{macro}\((\w+)\)", rows.replace(" type,", r" \1,"), text)
        for table in re.findall(r"struct setting \w+\[\] = \{(.*?)\n\};", text, re.S):
            for key, section, member in re.findall(r'SETTING(?:_AS\("(\w+)", |\()(\w+)_\w+, (\w+)', table):
                keys.setdefault(section, []).append(key or member)
    return {section: sorted(names) for section, names in keys.items()}


def conf_sections():
    sections = man_sections("glueq.conf.5")
    return {title.strip("[]").split()[0]: text for title, text in sections if title[0] == "["}


def keys_in_man():
    return {name: sorted(tag.split()[0] for tag in tags(text)) for name, text in conf_sections().items()}


def test_man_page_has_exactly_the_keys_of_the_code():
    assert keys_in_man() == {**keys_in_code(), "environment": []}


def test_glueq_knows_each_key_of_the_man_page(tmp_path):
    for section, keys in keys_in_man().items():
        heading = f"{section} x" if section in ("vo", "queue") else section
        for key in keys:
            done = glueq("-c", write(tmp_path / "conf", f"[{heading}]\n{key} =\n"), "--replay", BUSY)
            assert done.returncode == 2 and re.search(f"conf:2: ({key}: |.*slurm)", done.stderr), done.stderr


def test_man_page_has_exactly_the_figures_that_can_be_overridden():
    listed = re.findall(r"\w+", conf_sections()["queue"].split("\n.IP\n")[1])
    assert listed == [name for name in figures("--replay", BUSY)["queues"][0] if name[0].isupper()]


def configurations(page):
    return [block for block in blocks(page) if block.startswith("[")]


def test_each_example_of_a_configuration_is_valid(tmp_path):
    examples = [example for page in PAGES for example in configurations(page)]
    examples += re.findall(r"\.EX\n(.*)\.EE", dict(man_sections("glueq.conf.5"))["EXAMPLES"], re.S)
    assert len(examples) >= 20
    for example in examples:
        shown = glueq("-c", write(tmp_path / "conf", example), "--replay", BUSY, "check").stdout
        assert re.match(r"ok +the configuration \S+ is valid", shown), example


def policy(name):
    return ["-c", DATA / "slurm-policy" / name / "glueq.conf", "--replay", DATA / "slurm-policy" / name]


# The recording behind each transcript of a page, in order.
TRANSCRIPTS = {
    "README.md": [["-c", DATA / "demo.conf", "--replay", BUSY], ["--replay", DATA / "slurm-policy/gpus"]],
    "docs/diagnose.md": [policy("associations"), policy("associations"), ["--replay", BUSY]],
    "docs/planner.md": [["--replay", DATA / "slurm-policy/gpus"], ["--replay", DATA / "planner/accounted"]],
}


def without_times(text):
    """The words of each line. Times are left to the tests of the estimator and the planner."""
    text = re.sub(r"\b(\d+[dhms]\b ?)+|\d+\.\d+ s", "TIME ", text)
    return [line.split() for line in text.splitlines() if line]


@each_page
def test_transcripts_show_lines_that_glueq_prints(page):
    transcripts = [block.split("\n", 1) for block in blocks(page) if block.startswith("$ glueq ")]
    sites = TRANSCRIPTS.get(str(page.relative_to(TOP)), [])
    assert len(transcripts) == len(sites)
    for (command, shown), site in zip(transcripts, sites):
        printed = iter(without_times(output(*site, *shlex.split(command)[2:])))
        for line in without_times(shown):
            assert line in printed, command


def test_the_readmes_grid_site_and_prometheus_site(tmp_path):
    grid, prometheus = configurations(TOP / "README.md")
    scheduler = f"[scheduler]\npath = {recordings.stand_ins(BUSY, tmp_path / 'bin')}\n"
    config = write(tmp_path / "conf", scheduler + grid)
    done = run(TOP / "contrib/bdii/glueq-provider", "--no-state", "-c", config, env={"PATH": str(BUILD)})
    assert truth.read_ldif(done.stdout)["long"]["WaitingJobs"] == "35"
    assert "GLUE2EndpointURL: https://ce.example.org:443/arex\n" in done.stdout

    write(config, scheduler + prometheus.replace("/var/lib/prometheus/node-exporter", str(tmp_path)))
    assert output("-c", config, "--state-dir", tmp_path / "state", "snapshot") == ""
    assert 'glueq_queue_waiting_jobs{queue="long"} 35\n' in (tmp_path / "glueq.prom").read_text()
