#include "meter/qstat.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/number.h"
#include "base/text.h"
#include "meter/helper.h"
#include "meter/kernel.h"

#define DEADLINE_MS 5000
#define OUTPUT_LIMIT ((size_t)16 << 20)

enum attribute {
    EXEC_HOST,
    EXEC_VNODE,
    WALLTIME,
    MEMORY,
    MEMORY_PER_CORE,
    START,
    TORQUE_START,
    ATTRIBUTE_COUNT
};

static const char *const attribute_names[ATTRIBUTE_COUNT] = {
    "exec_host", "exec_vnode", "Resource_List.walltime", "Resource_List.mem", "Resource_List.pmem",
    "stime",     "start_time",
};

/* A long value goes on after a newline and a tab. */
static void unfold(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++)
        if (in[0] == '\n' && in[1] == '\t')
            in++;
        else
            *out++ = *in;
    *out = '\0';
}

static void find_attributes(char *text, char *values[ATTRIBUTE_COUNT])
{
    unfold(text);
    for (char *line, *part[2]; (line = text_next_word(&text, "\n"));) {
        const char *name = text_split(line, '=', part, 2) == 2 ? text_trim(part[0]) : "";
        for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
            if (!values[i] && text_equal(name, attribute_names[i]))
                values[i] = text_trim(part[1]);
    }
}

static double amount_of(const char *text)
{
    int64_t amount;
    return text && parse_size(text, &amount) && amount > 0 ? (double)amount : ABSENT;
}

/* VNODE:ncpus=2:mem=4gb+VNODE:ncpus=2 */
static void add_chunk(struct booked *sum, char *chunk)
{
    for (char *word, *part[2]; (word = text_next_word(&chunk, ":+"));) {
        const char *name = text_split(word, '=', part, 2) == 2 ? part[0] : "";
        double *total = text_equal(name, "ncpus")   ? &sum->cores
                        : text_equal(name, "mem")   ? &sum->memory_bytes
                        : text_equal(name, "ngpus") ? &sum->gpus
                                                    : NULL;
        if (total && is_known(amount_of(part[1])))
            *total = either(*total, 0) + amount_of(part[1]);
    }
}

/* exec_vnode is (CHUNK)+(CHUNK), and exec_host has HOST/N*CORES for each chunk. */
static void read_chunks(struct allocation *allocation, char *hosts, char *chunks)
{
    struct booked here = {ABSENT, ABSENT, ABSENT}, all = here;
    struct intern_table names = {0};
    for (char *chunk; (chunk = text_next_word(&chunks, "()"));) {
        if (*chunk == '+')
            continue;
        char *name = hosts ? text_next_word(&hosts, "+") : NULL;
        name = name ? name : chunk;
        uint32_t index = intern_add_bytes(&names, name, strcspn(name, "/:["));
        if (allocation_is_host(allocation, names.items[index].text))
            add_chunk(&here, arena_strdup(&allocation->arena, chunk));
        add_chunk(&all, chunk);
    }
    /* A job's only node is this one, whatever the scheduler calls it. */
    if (names.count == 1)
        here = all;
    if (names.count > 0)
        allocation->nodes = (double)names.count;
    intern_free(&names);
    allocation->node = (struct booked){either(here.cores, allocation->node.cores),
                                       either(here.memory_bytes, allocation->node.memory_bytes),
                                       either(here.gpus, allocation->node.gpus)};
}

static double time_of(const char *text)
{
    struct tm local = {.tm_isdst = -1};
    return text && strptime(text, "%a %b %d %T %Y", &local) ? (double)mktime(&local) : ABSENT;
}

bool qstat_parse(struct allocation *allocation, char *text)
{
    char *values[ATTRIBUTE_COUNT] = {0};
    find_attributes(text, values);
    if (!values[EXEC_HOST] && !values[EXEC_VNODE])
        return false;
    if (values[EXEC_VNODE])
        read_chunks(allocation, values[EXEC_HOST], values[EXEC_VNODE]);
    if (!values[EXEC_VNODE] || !is_known(allocation->node.memory_bytes)) {
        /* Torque's mem is that of all nodes together. */
        double memory_bytes = allocation->nodes == 1 ? amount_of(values[MEMORY]) : ABSENT;
        memory_bytes =
            either(memory_bytes, amount_of(values[MEMORY_PER_CORE]) * allocation->node.cores);
        allocation->node.memory_bytes = either(memory_bytes, allocation->node.memory_bytes);
    }
    int64_t walltime_s;
    if (values[WALLTIME] && parse_clock_duration(values[WALLTIME], &walltime_s) && walltime_s > 0)
        allocation->walltime_s = (double)walltime_s;
    allocation->start_time = either(time_of(values[START]), time_of(values[TORQUE_START]));
    return true;
}

/* False at the deadline. */
static bool read_answer(int fd, struct buffer *output)
{
    int64_t deadline_ms = monotonic_ms() + DEADLINE_MS;
    while (read_all(fd, OUTPUT_LIMIT - output->length, output) < 0 && errno == EAGAIN)
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, ms_until(deadline_ms)) == 0)
            return false;
    return true;
}

int qstat_ask(struct allocation *allocation, struct error *err)
{
    const char *argv[] = {"qstat", "-f", allocation->is_torque ? "-1" : "-w", allocation->job_id,
                          NULL};
    int fd, status = 0;
    pid_t pid = helper_start(argv, &fd);
    if (pid < 0)
        return fail(err, "qstat cannot be started");
    struct buffer output = {0};
    bool answered = read_answer(fd, &output);
    close(fd);
    kill(-pid, SIGKILL);
    waitpid(pid, &status, answered ? 0 : WNOHANG);

    const char *text = buffer_text(&output);
    error_set(err, "qstat answered '%.*s'", (int)min64((int64_t)strcspn(text, "\r\n"), 200), text);
    if (!answered)
        error_set(err, "qstat does not answer");
    else if (WIFEXITED(status) && WEXITSTATUS(status) == HELPER_NOT_INSTALLED)
        error_set(err, "qstat is not on PATH");
    bool understood = answered && qstat_parse(allocation, output.bytes);
    buffer_free(&output);
    return understood ? 0 : -1;
}
