#include "runner/runner.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/task.h"
#include "base/text.h"
#include "runner/cache.h"
#include "runner/process.h"
#include "runner/recording.h"

/* The time zone of a recording. */

#define TZDATA_DIRECTORY "/usr/share/zoneinfo"

static bool is_utc(const char *zone)
{
    return !*zone || text_equal(zone, "UTC") || text_equal(zone, "GMT");
}

/* POSIX's form, as in CET-1CEST or <+0545>-5:45. */
static bool tells_its_offset(const char *zone)
{
    const char *offset = zone;
    if (*zone == '<' && strchr(zone, '>'))
        offset = strchr(zone, '>') + 1;
    else
        while (isalpha((unsigned char)*offset))
            offset++;
    return offset - zone >= 3 && isdigit((unsigned char)offset[*offset == '+' || *offset == '-']);
}

static bool is_in_tzdata(const char *zone)
{
    const char *directory = getenv("TZDIR");
    if (!directory || !*directory)
        directory = TZDATA_DIRECTORY;
    char *path = xasprintf("%s/%s", *zone == '/' ? "" : directory, zone);
    struct stat status;
    bool found = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    free(path);
    return found;
}

/* Moves this process to a zone, given as TZ takes it. Fails for one that this machine does not
 * know, which the C library would take for UTC without a word. */
static int zone_enter(const char *zone, struct error *err)
{
    const char *name = zone + (*zone == ':');
    if (!is_utc(name) && !tells_its_offset(name) && !is_in_tzdata(name))
        return fail(err, "the time zone '%.80s' is not in this machine's tzdata", zone);
    setenv("TZ", zone, 1);
    tzset();
    return 0;
}

struct runner {
    int64_t now, opened_ms;
    char host[HOST_NAME_MAX + 1];
    struct environment environment;
    struct process_rules rules;
    struct recording *recording; /* NULL when live */
    struct recorder *recorder;
    struct state_dir *state; /* or NULL */
    struct error search_hang;
    struct error overrun; /* of an optional command that used up the time, if one did */
};

struct runner *runner_open(const struct environment *environment, int64_t timeout_s)
{
    struct runner *runner = xcalloc(1, sizeof *runner);
    runner->now = time(NULL);
    runner->opened_ms = monotonic_ms();
    gethostname(runner->host, sizeof runner->host - 1);
    runner->environment = *environment;
    runner->environment.timeout_s = timeout_s;
    runner->environment.hang = &runner->search_hang;
    runner->rules = (struct process_rules){
        .environment = &runner->environment,
        .timeout_s = timeout_s,
    };
    return runner;
}

struct opening {
    const char *directory;
    struct recording *recording;
};

static int open_recording(void *context, struct error *err)
{
    struct opening *opening = context;
    opening->recording = recording_open(opening->directory, err);
    return opening->recording ? 0 : -1;
}

int runner_replay(struct runner *runner, const char *directory, struct error *err)
{
    struct opening opening = {directory, NULL};
    int result = task_run(open_recording, &opening, runner->rules.timeout_s, err);
    if (result < 0)
        return result == TASK_HUNG ? fail_within(err, "cannot read %s", directory) : -1;
    runner->recording = opening.recording;
    runner->now = runner->recording->now;
    if (zone_enter(runner->recording->zone, err) < 0)
        return fail_within(err, "%s/%s", directory, RECORDING_ABOUT);
    return 0;
}

int runner_record(struct runner *runner, const char *directory, struct error *err)
{
    const char *zone = runner->recording ? runner->recording->zone : "UTC";
    runner->recorder =
        recorder_create(directory, runner->now, zone, runner_host(runner), runner_uid(runner), err);
    runner->rules.to_the_end = true;
    return runner->recorder ? 0 : -1;
}

void runner_cache_in(struct runner *runner, struct state_dir *state)
{
    runner->state = state;
}

struct state_dir *runner_state(const struct runner *runner)
{
    return runner->recording || runner->recorder ? NULL : runner->state;
}

void runner_close(struct runner *runner)
{
    if (!runner)
        return;
    recording_close(runner->recording);
    recorder_close(runner->recorder);
    free(runner);
}

int runner_begin_query(struct runner *runner, const char *backend, const char *const *scrubbed,
                       struct error *err)
{
    runner->environment.scrubbed = scrubbed;
    if (runner->recording)
        recording_rewind(runner->recording);
    return runner->recorder ? recorder_begin_query(runner->recorder, backend, err) : 0;
}

static int replay(const struct runner *runner, struct answer *answers, size_t count,
                  struct error *err)
{
    static const struct recorded_command accounts = {.stdout_file = RECORDING_ACCOUNTS};
    struct recording *recording = runner->recording;
    for (struct answer *answer = answers; answer != END_OF(answers, count); answer++) {
        const struct recorded_command *row = recording_take(recording, answer->command->argv);
        if (row || !looks_up_accounts(answer->command))
            recording_play(recording, row, answer);
        else if (faccessat(recording->directory, RECORDING_ACCOUNTS, F_OK, 0) == 0)
            recording_play(recording, &accounts, answer);
        else if (processes_run(answer, 1, &runner->rules, err) < 0)
            return -1;
    }
    return 0;
}

static int gather(struct runner *runner, struct answer *answers, size_t count, struct error *err)
{
    if (runner->recorder && recorder_begin(runner->recorder, answers, count, err) < 0)
        return -1;
    int result = runner->recording ? replay(runner, answers, count, err)
                                   : processes_run(answers, count, &runner->rules, err);
    if (runner->recorder && recorder_end(runner->recorder, answers, count, err) < 0)
        return -1;
    return result;
}

static int judge(struct runner *runner, const struct answer *answers, size_t count,
                 struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (answer_is_fatal(&answers[i])) {
            command_failure(answers[i].command, err);
            return *runner->overrun.message
                       ? fail_within(err, "%s; after it", runner->overrun.message)
                       : -1;
        }
    for (size_t i = 0; i < count && !*runner->overrun.message; i++)
        if (answers[i].timed_out)
            runner->overrun = answers[i].command->problem;
    return 0;
}

int runner_run(struct runner *runner, struct command *commands, size_t count, struct error *err)
{
    struct answer *answers = xcalloc(count, sizeof *answers);
    /* What another account may see of the policy can differ, so only the owner uses the files. */
    bool caches = runner_state(runner) && runner->state->owned;
    for (size_t i = 0; i < count; i++) {
        answer_begin(&answers[i], &commands[i]);
        if (caches && commands[i].may_be_cached)
            cache_load(runner->state, &runner->environment, &answers[i]);
    }
    /* A state directory that hangs takes none of the commands' time. */
    runner->rules.deadline_ms = runner->opened_ms + runner->rules.timeout_s * 1000 +
                                (runner->state ? state_lost_ms(runner->state) : 0);
    int result = gather(runner, answers, count, err);
    if (result == 0)
        result = judge(runner, answers, count, err);
    for (size_t i = 0; i < count; i++) {
        cache_store(runner->state, &runner->environment, &answers[i]);
        answer_free(&answers[i]);
    }
    free(answers);
    return result;
}

char *runner_locate(const struct runner *runner, const char *program)
{
    return environment_find(&runner->environment, program);
}

bool runner_has_program(const struct runner *runner, const char *program)
{
    if (runner->recording)
        return recording_has_program(runner->recording, program);
    char *file = runner_locate(runner, program);
    bool found = file != NULL;
    free(file);
    return found;
}

const char *runner_recorded_backend(const struct runner *runner)
{
    return runner->recording ? runner->recording->backend : NULL;
}

bool runner_can_answer(const struct runner *runner, const char *const *argv)
{
    return !runner->recording || recording_find(runner->recording, argv);
}

char *runner_describe_source(const struct runner *runner)
{
    if (runner->recording)
        return xasprintf("the recording %s", runner->recording->path);
    char *path = environment_search_path(&runner->environment);
    if (!*runner->search_hang.message)
        return path;
    char *source = xasprintf("%s (%s)", path, runner->search_hang.message);
    free(path);
    return source;
}

int64_t runner_now(const struct runner *runner)
{
    return runner->now;
}

const char *runner_host(const struct runner *runner)
{
    return runner->recording && runner->recording->host ? runner->recording->host : runner->host;
}

int64_t runner_uid(const struct runner *runner)
{
    return runner->recording ? runner->recording->uid : geteuid();
}

int64_t runner_epoch(const struct runner *runner, struct tm printed)
{
    printed.tm_isdst = -1;
    return runner->recording ? mktime(&printed) : timegm(&printed);
}
