#include "backends/lsf/queues.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"

enum column {
    NAME,
    STATUS,
    MAX_SLOTS,
    PENDING,
    RUNNING,
    SUSPENDED,
    PRIORITY, /* from here on they may be absent */
    USER_SLOTS,
    PENDING_JOBS,
    COLUMN_COUNT,
};

static const char *const headings[] = {"QUEUE_NAME", "STATUS", "MAX",  "PEND",  "RUN",
                                       "SUSP",       "PRIO",   "JL/U", "PJOBS", NULL};

static void add_limit(struct cluster *cluster, uint32_t queue, struct limit limit)
{
    limit.queues = cluster_queue_set(cluster, &queue, 1);
    if (limit.most != UNKNOWN)
        cluster_add_limit(cluster, &limit);
}

static uint32_t number_of(struct lsf_queues *queues, const char *name)
{
    size_t known = queues->names.count;
    uint32_t number = intern_add(&queues->names, name);
    if (number == known)
        APPEND(queues->items, known)->index = cluster_queue(queues->cluster, name);
    return number;
}

static enum queue_status status_of(const struct lsf_queues *queues, const char *text)
{
    if (!text_matches(text,
                      WORDS("Open:Active*", "Open:Inact*", "Closed:Active*", "Closed:Inact*"))) {
        warnings_add(queues->warnings, "bqueues: the unknown status '%.40s' counts as Closed",
                     text);
        return STATUS_CLOSED;
    }
    return queue_status_of(text_starts_with(text, "Open:"), strstr(text, ":Active") != NULL);
}

static int read_totals(const char *const *cell, struct lsf_queue *item, struct error *err)
{
    item->slots = 0;
    for (size_t column = PENDING; column <= SUSPENDED; column++) {
        int64_t slots;
        if (lsf_cell_count(cell[column], headings[column], &slots, err) < 0)
            return -1;
        item->slots += slots;
    }
    return lsf_cell_count(cell[PENDING_JOBS], "PJOBS", &item->pending_jobs, err);
}

static int read_row(void *context, char *line, struct error *err)
{
    struct lsf_queues *queues = context;
    const char *cell[COLUMN_COUNT];
    int result = lsf_table_read(&queues->table, line, cell, err);
    if (result <= 0)
        return result;
    uint32_t number = number_of(queues, cell[NAME]);
    struct lsf_queue *item = &queues->items[number];
    struct queue *queue = &queues->cluster->queues[item->index];

    int64_t slots, user_slots;
    if (lsf_cell_limit(cell[MAX_SLOTS], "MAX", &slots, err) < 0 ||
        lsf_cell_limit(cell[USER_SLOTS], "JL/U", &user_slots, err) < 0 ||
        read_totals(cell, item, err) < 0)
        return -1;
    item->in_table = true;
    queue->listed = !text_equal(queue->name, LSF_LOST_AND_FOUND);
    queue->status = status_of(queues, cell[STATUS]);
    if (!parse_count(cell[PRIORITY], INT32_MAX, &queue->priority))
        queue->priority = UNKNOWN;
    /* LSF limits slots, and a job takes at least one. */
    add_limit(queues->cluster, item->index,
              (struct limit){LIMIT_RUNNING, RESOURCE_CORES, slots, .source = "MAX"});
    add_limit(queues->cluster, item->index,
              (struct limit){LIMIT_RUNNING, RESOURCE_JOBS, slots, .source = "MAX"});
    if (user_slots != UNLIMITED)
        add_limit(queues->cluster, item->index,
                  (struct limit){LIMIT_RUNNING, RESOURCE_JOBS, user_slots, .holder = HOLDER_USER,
                                 .source = "JL/U"});
    return 0;
}

static int end_table(void *context, struct error *err)
{
    return lsf_table_end(&((struct lsf_queues *)context)->table, err);
}

struct command lsf_queue_table_command(struct lsf_queues *queues)
{
    static const char *const argv[] = {"bqueues", "-w", NULL};
    queues->table = (struct lsf_table){.headings = headings, .required = PRIORITY};
    return (struct command){
        .argv = argv, .on_line = read_row, .on_end = end_table, .context = queues};
}

static int lower_totals(void *context, char *line, struct error *err)
{
    struct lsf_queues *queues = context;
    const char *cell[COLUMN_COUNT];
    struct lsf_queue later;
    int result = lsf_table_read(&queues->table, line, cell, err);
    if (result <= 0)
        return result;
    if (read_totals(cell, &later, err) < 0)
        return -1;
    uint32_t number = intern_find(&queues->names, cell[NAME]);
    if (number != NOT_FOUND) {
        struct lsf_queue *item = &queues->items[number];
        item->slots = min64(item->slots, later.slots);
        item->pending_jobs = min64(item->pending_jobs, later.pending_jobs);
    }
    return 0;
}

struct command lsf_queue_recount_command(struct lsf_queues *queues)
{
    struct command command = lsf_queue_table_command(queues);
    command.on_line = lower_totals;
    return command;
}

static void begin_record(struct lsf_queues *queues, const char *name)
{
    queues->current = number_of(queues, name);
    queues->in_record = true;
    queues->in_defaults = false;
    for (size_t i = 0; i < LSF_LIMIT_COUNT; i++)
        queues->defaults[i] = queues->maxima[i] = UNLIMITED;
}

/* HOSTS follows all limits. A job that asks for no limit gets the maximum, if no default is set. */
static void end_record(struct lsf_queues *queues, const char *hosts)
{
    struct lsf_queue *item = &queues->items[queues->current];
    struct queue *queue = &queues->cluster->queues[item->index];
    const int64_t *maxima = queues->maxima, *defaults = queues->defaults;
    item->hosts = arena_strdup(&queues->cluster->arena, hosts);
    queue->max_walltime_s = maxima[LSF_RUN_SECONDS];
    queue->default_walltime_s = min64(defaults[LSF_RUN_SECONDS], maxima[LSF_RUN_SECONDS]);
    queue->max_cputime_s = maxima[LSF_CPU_SECONDS];
    queue->default_cputime_s = min64(defaults[LSF_CPU_SECONDS], maxima[LSF_CPU_SECONDS]);
    add_limit(queues->cluster, item->index,
              (struct limit){LIMIT_PER_JOB, RESOURCE_CORES, maxima[LSF_JOB_SLOTS],
                             .source = "PROCLIMIT"});
    add_limit(queues->cluster, item->index,
              (struct limit){LIMIT_PER_JOB, RESOURCE_MEMORY, maxima[LSF_MEMORY_MB],
                             .source = "MEMLIMIT"});
    queues->in_record = false;
}

/* A description is free text, but indented: keywords count only at the start of a line. */
static int read_detail(void *context, char *line, struct error *err)
{
    struct lsf_queues *queues = context;
    if (text_starts_with(line, "QUEUE: "))
        begin_record(queues, text_trim(line + strlen("QUEUE: ")));
    else if (!queues->in_record)
        return 0;
    else if (text_starts_with(line, "HOSTS:"))
        end_record(queues, line + strlen("HOSTS:"));
    else if (text_starts_with(line, "DEFAULT LIMITS:") || text_starts_with(line, "MAXIMUM LIMITS:"))
        queues->in_defaults = *line == 'D';
    else if (lsf_read_limits(&queues->headings, line,
                             queues->in_defaults ? queues->defaults : queues->maxima, err) < 0)
        return -1;
    return 0;
}

struct command lsf_queue_details_command(struct lsf_queues *queues)
{
    static const char *const argv[] = {"bqueues", "-l", NULL};
    return (struct command){.argv = argv, .on_line = read_detail, .context = queues};
}

int lsf_queues_check(const struct lsf_queues *queues, struct error *err)
{
    for (size_t i = 0; i < queues->names.count; i++) {
        const char *name = queues->names.items[i].text;
        if (text_equal(name, LSF_LOST_AND_FOUND))
            continue;
        if (!queues->items[i].in_table)
            return fail(err, "bqueues -w lacks the queue '%.200s', which bqueues -l has", name);
        if (!queues->items[i].hosts)
            return fail(err, "bqueues -l lacks the queue '%.200s', or its HOSTS line", name);
    }
    return 0;
}

void lsf_queues_free(struct lsf_queues *queues)
{
    intern_free(&queues->names);
    free(queues->items);
}
