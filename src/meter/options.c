#include "meter/options.h"

#include <getopt.h>

#include "base/number.h"
#include "base/text.h"

#define DEFAULT_INTERVAL_MS 500
#define DEFAULT_LOG_LIMIT (32 << 20)
#define MOST_CORES 1000000

const char meter_usage[] =
    "Usage: glueq-meter [OPTION...] -- COMMAND...\n"
    "       glueq-meter --check\n"
    "Runs a job's command and reports what it used, against what it booked.\n"
    "\n"
    "  --interval SECONDS          time between samples (default 0.5)\n"
    "  --log FILE                  write each sample, then the summary, as a line of JSON\n"
    "  --log-limit SIZE            thin the log out so that it stays below this (default 32M)\n"
    "  --summary FILE              keep the summary here as JSON, also during the run\n"
    "  --apmon HOST[:PORT]         send each sample to MonALISA (default port 8884)\n"
    "  --apmon-password-file FILE  the listener's password\n"
    "  --cores N                   the booking of this node or task, in place of the scheduler's:\n"
    "  --memory SIZE                 such as 512M or 4G\n"
    "  --walltime DURATION           such as 90m or 12:00:00\n"
    "  --check                     say what would be measured, and from where\n"
    "  --sysroot DIR               read cgroup and network files from a copy under DIR\n"
    "  -h, --help\n"
    "  -V, --version\n"
    "\n"
    "In FILE, %j stands for the job, %s for its step, %t for the task and %h for the host.\n"
    "The exit status is the command's, or 2 for wrong usage.\n";

static const struct option long_options[] = {
    {"interval", required_argument, NULL, 'i'},
    {"log", required_argument, NULL, 'l'},
    {"log-limit", required_argument, NULL, 'L'},
    {"summary", required_argument, NULL, 's'},
    {"apmon", required_argument, NULL, 'a'},
    {"apmon-password-file", required_argument, NULL, 'p'},
    {"cores", required_argument, NULL, 'c'},
    {"memory", required_argument, NULL, 'm'},
    {"walltime", required_argument, NULL, 'w'},
    {"sysroot", required_argument, NULL, 'r'},
    {"check", no_argument, NULL, 'k'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

static int take_interval(const char *value, struct meter_options *options, struct error *err)
{
    double seconds;
    if (!parse_real(value, &seconds) || seconds < 0.01 || seconds > 86400)
        return fail(err, "--interval takes seconds from 0.01 to 86400, not '%s'", value);
    options->interval_ms = (int64_t)(seconds * 1e6) / 1000;
    return 0;
}

static int take_option(int letter, const char *value, struct meter_options *options,
                       struct error *err)
{
    switch (letter) {
    case 'i':
        return take_interval(value, options, err);
    case 'a':
        return apmon_parse_address(value, &options->apmon, err) ? fail_within(err, "--apmon") : 0;
    case 'c':
        if (!parse_count(value, MOST_CORES, &options->cores) || options->cores == 0)
            return fail(err, "--cores takes a whole number above 0, not '%s'", value);
        break;
    case 'm': /* schedulers read a bare number as MiB, so a small one is surely a slip */
        if (!parse_size(value, &options->memory_bytes) || options->memory_bytes < 1 << 20)
            return fail(err, "--memory takes a size of 1M or more, such as 4G, not '%s'", value);
        break;
    case 'w':
        if (!parse_duration(value, &options->walltime_s) || options->walltime_s == 0)
            return fail(err, "--walltime takes a duration such as 90m or 1:30:00, not '%s'", value);
        break;
    case 'l':
        options->log = value;
        break;
    case 'L':
        if (!parse_size(value, &options->log_limit_bytes) || options->log_limit_bytes < 64 << 10)
            return fail(err, "--log-limit takes a size of 64K or more, not '%s'", value);
        break;
    case 's':
        options->summary = value;
        break;
    case 'p':
        options->apmon_password_file = value;
        break;
    case 'r':
        options->sysroot = value;
        break;
    default:
        options->action = letter == 'k' ? METER_CHECK : letter == 'h' ? METER_HELP : METER_VERSION;
    }
    return 0;
}

int meter_options_parse(int argc, char **argv, struct meter_options *options, struct error *err)
{
    *options = (struct meter_options){.argv = argv,
                                      .interval_ms = DEFAULT_INTERVAL_MS,
                                      .log_limit_bytes = DEFAULT_LOG_LIMIT,
                                      .sysroot = ""};
    for (;;) {
        int at = optind, letter = getopt_long(argc, argv, "+:hV", long_options, NULL);
        if (letter == -1)
            break;
        if (letter == '?')
            return fail(err, "unknown option '%s'", argv[at]);
        if (letter == ':' || (optarg && text_equal(optarg, "--")))
            return fail(err, "%s needs a value", argv[at]);
        if (take_option(letter, optarg, options, err) < 0)
            return -1;
    }
    options->command = argv + optind;
    if (options->action == METER_RUN && optind >= argc)
        return fail(err, "no command to run");
    if (options->action == METER_CHECK && optind < argc)
        return fail(err, "--check runs no command");
    if (options->log && options->summary && text_equal(options->log, options->summary))
        return fail(err, "--log and --summary name the same file");
    return 0;
}
