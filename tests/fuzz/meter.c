/* The meter's readers: the part "environment", the kernel's files, and the answers of qstat
 * and nvidia-smi. What they give goes into a line of the log, which must be JSON. */
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "meter/cgroup.h"
#include "meter/job.h"
#include "meter/log_line.h"
#include "meter/network.h"
#include "meter/process.h"
#include "meter/qstat.h"
#include "tests/fuzz/stand_ins.h"
#include "tests/fuzz/targets.h"

static void read_cgroup(const struct controllers *controllers, struct meter_sample *sample,
                        struct per_core *cores, struct buffer *scratch)
{
    struct cgroup_usage usage = cgroup_read(controllers, scratch);
    sample->value[CPU_SECONDS] = usage.cpu_s;
    sample->value[MEMORY_BYTES] = usage.memory_bytes;
    sample->value[SWAP_BYTES] = usage.swap_bytes;
    sample->value[IO_READ_BYTES] = usage.io.of[BLOCK_READ_BYTES];
    sample->value[IO_WRITE_OPS] = usage.io.of[BLOCK_WRITE_OPS];
    sample->value[CGROUP_MEMORY_LIMIT_BYTES] = cgroup_effective_limit(controllers, scratch);
    cgroup_read_cores(controllers, scratch, cores);
}

static void read_proc(struct meter_sample *sample, struct per_core *cores, struct buffer *scratch)
{
    struct process *process = process_new(getpid(), 0);
    if (process_update(process, cores, scratch)) {
        sample->value[MEMORY_CACHE_BYTES] = process_measure_sharing(process, scratch).file;
        sample->value[RSS_BYTES] = process->resident.anon;
        sample->value[IO_READ_CHARS] = process->io[READ_CHARS];
    }
    process_free(process);

    struct network network = {0};
    network_open(&network, STAND_IN_ROOT, scratch);
    network_update(&network, scratch);
    sample->value[NET_RX_BYTES] = network.total[RX_BYTES];
    network_free(&network);
}

static void read_gpus(const struct input *input, struct meter_sample *sample)
{
    const char *listing = input_part(input, "nvidia-smi -L")->bytes;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    struct error err;
    if (gpus_are_hidden(visible))
        return;
    gpus_select(&sample->gpus, listing, visible, &err);
    gpus_order_is_unsure(listing, visible);
    char *csv = part_copy(input_part(input, "nvidia-smi --query-gpu"));
    gpus_parse_figures(&sample->gpus, csv);
    sample->gpus_are_listed = true;
    free(csv);
}

static void check_line(const struct buffer *line)
{
    json_t *parsed = json_loadb(line->bytes, line->length, JSON_DECODE_INT_AS_REAL, NULL);
    EXPECT(json_is_object(parsed));
    EXPECT(strcspn(line->bytes, "\n") >= line->length - 1);
    json_decref(parsed);
}

static bool measure(const struct input *input)
{
    struct job job;
    struct meter_sample sample = {0};
    struct per_core cores = {0};
    struct buffer scratch = {0};
    const struct meter_options options = {.sysroot = STAND_IN_ROOT};
    job_find(&job, getpid(), &options);
    char *qstat = part_copy(input_part(input, "qstat -f"));
    qstat_parse(&job.allocation, qstat);
    free(qstat);
    job_settle(&job, &options);
    read_cgroup(&job.controllers, &sample, &cores, &scratch);
    read_proc(&sample, &cores, &scratch);
    read_gpus(input, &sample);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        EXPECT(!(sample.value[i] < 0));

    log_line_of_sample(&scratch, &job, &sample, &cores);
    check_line(&scratch);
    bool is_job = job.allocation.system != NULL;
    free(cores.of);
    buffer_free(&scratch);
    job_free(&job);
    return is_job;
}

bool fuzz_meter(const struct input *input)
{
    char *text = part_copy(input_part(input, "environment")), *cursor = text;
    char **variables = NULL, **real = environ;
    size_t count = 0;
    do
        *APPEND(variables, count) = text_next_word(&cursor, "\n");
    while (variables[count - 1]);

    environ = variables;
    bool accepted = measure(input);
    environ = real;
    free(variables);
    free(text);
    return accepted;
}
