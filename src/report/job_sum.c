#include "report/job_sum.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

#define LONGEST_JOB_S 1e9
#define SHORTEST_TASK_S 0.2 /* whose use of cores says anything */

static const enum figure_group group_of[CURVE_GPU_USE] = {
    [CURVE_CPU] = GROUP_CPU,
    [CURVE_DISK_READ] = GROUP_DISK,
    [CURVE_DISK_WRITE] = GROUP_DISK,
    [CURVE_NET_IN] = GROUP_NETWORK,
    [CURVE_NET_OUT] = GROUP_NETWORK,
    [CURVE_MEMORY] = GROUP_MEMORY,
    [CURVE_ANONYMOUS] = GROUP_MEMORY,
    [CURVE_SWAP] = GROUP_MEMORY,
    [CURVE_PROCESSES] = GROUP_PROCESSES,
    [CURVE_THREADS] = GROUP_PROCESSES,
    [CURVE_DESCRIPTORS] = GROUP_PROCESSES,
};

/* A meter of the node that is being added up. */
struct node_meter {
    const struct job_meter *meter;
    struct job_span whole[CURVE_GPU_USE]; /* from its summary, for want of samples */
    double cores, memory_bytes;           /* that it booked */
    double unsampled_bytes;               /* of its need; when it had that is not known */
    /* Meters that count its use too while they run, by their place on the node. */
    size_t *covering[GROUP_COUNT], covering_count[GROUP_COUNT];
    double counted_s[GROUP_COUNT];
    double amount[CURVE_MEMORY], counted_amount[CURVE_MEMORY]; /* by its curves */
};

/* The highest that its meters came to together. */
struct node_peaks {
    double cores, memory_bytes, needed_bytes;
    double tasks, task_cores, task_memory_bytes;
    double levels[CURVE_GPU_USE][JOB_WINDOWS];
};

/* The sum of those that are known. */
static double add(double a, double b)
{
    return isnan(a) ? b : isnan(b) ? a : a + b;
}

static bool same_number(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static bool is_task(const struct job_meter *meter)
{
    return !isnan(meter->task);
}

static bool same_task(const struct job_meter *a, const struct job_meter *b)
{
    return same_number(a->task, b->task) && text_equal(a->step, b->step);
}

const char *job_meter_node(const struct job_meter *meter)
{
    return *meter->node_name ? meter->node_name : meter->host;
}

enum job_end job_meter_end(const struct job_meter *meter)
{
    double status = job_log_number(meter->log, "exit_status");
    if (job_log_holds(meter->log, "exit_reason", "\"out_of_memory\""))
        return JOB_OUT_OF_MEMORY;
    if (job_log_holds(meter->log, "exit_reason", "\"walltime\""))
        return JOB_OUT_OF_TIME;
    return isnan(status) ? JOB_NOT_ENDED : status == 0 ? JOB_SUCCEEDED : JOB_FAILED;
}

/* The summary's, or else that of the samples. */
static double peak_of(const struct job_log *log, const char *key, size_t curve)
{
    return fmax(job_log_number(log, key), job_log_span(log, curve, 0, INFINITY).highest);
}

static struct job_meter meter_of(struct job_logs *logs, const struct job_log *log)
{
    struct job_meter meter = {
        .log = log,
        .host = job_log_text(logs, log, "host"),
        .node_name = job_log_text(logs, log, "node_name"),
        .step = job_log_text(logs, log, "step"),
        .task = job_log_number(log, "task"),
        .pid = job_log_number(log, "meter_pid"),
        .outer_pid = job_log_number(log, "outer_meter_pid"),
        .elapsed_s = job_log_number(log, "elapsed_seconds"),
        .cpu_s = job_log_total(log, CURVE_CPU),
        .needed_bytes = fmax(job_log_number(log, "memory_needed_bytes"),
                             peak_of(log, "peak_memory_anon_bytes", CURVE_ANONYMOUS)),
        .peak_bytes = fmax(job_log_number(log, "peak_memory_bytes"),
                           job_log_number(log, "memory_peak_bytes")),
        .reads_cgroup = {[GROUP_CPU] = job_log_holds(log, "cpu_source", "\"cgroup\""),
                         [GROUP_MEMORY] = job_log_holds(log, "memory_source", "\"cgroup\""),
                         [GROUP_DISK] = !isnan(job_log_number(log, "cgroup_io_read_bytes"))},
    };
    meter.start_s = job_log_number(log, "time") - meter.elapsed_s;
    return meter;
}

static int compare_numbers(double a, double b)
{
    return (a > b) - (a < b);
}

static int by_value(const void *a, const void *b)
{
    return compare_numbers(*(const double *)a, *(const double *)b);
}

/* Of two that start together, the one that ends later comes first. */
static int by_node_and_start(const void *first, const void *second)
{
    const struct job_meter *a = first, *b = second;
    int order = strcmp(a->host, b->host);
    order = order ? order : strcmp(a->node_name, b->node_name);
    order = order ? order : compare_numbers(a->start_s, b->start_s);
    return order ? order : compare_numbers(b->elapsed_s, a->elapsed_s);
}

/* Several of Slurm's nodes may run on one host. The tasks of mpirun do not name theirs. */
static size_t count_on_node(const struct job_meter *first, const struct job_meter *end)
{
    const struct job_meter *next = first + 1;
    while (next < end && text_equal(next->host, first->host) &&
           (!*next[-1].node_name || text_equal(next->node_name, next[-1].node_name)))
        next++;
    return (size_t)(next - first);
}

/* Its log and its summary, or one file named twice. Logs of the first release have no process id.
 */
static bool is_same_meter(const struct job_meter *a, const struct job_meter *b)
{
    double apart_s = fabs(a->start_s - b->start_s);
    return same_number(a->pid, b->pid) && same_task(a, b) &&
           (isnan(a->pid) ? apart_s < 0.002 && a->elapsed_s == b->elapsed_s : apart_s < 1);
}

static void drop_repeats(struct job_sum *sum)
{
    size_t kept = 0, first_on_host = 0;
    for (size_t i = 0; i < sum->meter_count; i++) {
        struct job_meter meter = sum->meters[i];
        if (kept > 0 && !text_equal(meter.host, sum->meters[kept - 1].host))
            first_on_host = kept;
        size_t at = first_on_host;
        while (at < kept && !is_same_meter(&sum->meters[at], &meter))
            at++;
        if (at == kept || meter.log->elapsed_s > sum->meters[at].log->elapsed_s)
            sum->meters[at] = meter;
        kept += at == kept;
    }
    sum->meter_count = kept;
}

static void list_meters(struct job_sum *sum, struct job_logs *logs)
{
    sum->start_time = NAN;
    for (size_t i = 0; i < logs->count; i++) {
        *APPEND(sum->meters, sum->meter_count) = meter_of(logs, logs->of[i]);
        sum->start_time = fmin(sum->start_time, sum->meters[i].start_s);
    }
    for (size_t i = 0; i < sum->meter_count; i++)
        sum->meters[i].start_s =
            fmin(fmax(sum->meters[i].start_s - sum->start_time, 0), LONGEST_JOB_S);
    qsort(sum->meters, sum->meter_count, sizeof *sum->meters, by_node_and_start);
    drop_repeats(sum);
}

/* Whether `outer` counts these figures of `inner` too. Of two with the same view, the earlier in
 * the list does. */
static bool covers(const struct job_meter *outer, const struct job_meter *inner,
                   enum figure_group group)
{
    if (group == GROUP_BOOKING)
        return same_task(outer, inner) && outer < inner;
    if (!outer->reads_cgroup[group]) /* a cgroup holds more than the descendants of a meter */
        return inner->outer_pid == outer->pid &&
               !(inner->reads_cgroup[group] && (!is_task(inner) || same_task(outer, inner)));
    if (same_task(outer, inner))
        return !inner->reads_cgroup[group] || outer < inner;
    return !is_task(outer) || (inner->outer_pid == outer->pid && is_task(inner));
}

static void prepare_meter(struct node_meter *self, const struct job_meter *meters, size_t count,
                          size_t at)
{
    static const char *const peaks[CURVE_GPU_USE] = {[CURVE_CPU] = "peak_cpu_cores",
                                                     [CURVE_MEMORY] = "peak_memory_bytes",
                                                     [CURVE_ANONYMOUS] = "peak_memory_anon_bytes"};
    const struct job_meter *meter = self->meter = &meters[at];
    self->unsampled_bytes = meter->needed_bytes -
                            fmax(peak_of(meter->log, "peak_memory_anon_bytes", CURVE_ANONYMOUS), 0);
    self->cores = job_log_number(meter->log, "booked_cores");
    self->memory_bytes = job_log_number(meter->log, "booked_memory_bytes");
    for (size_t curve = 0; curve < CURVE_GPU_USE; curve++)
        self->whole[curve] =
            (struct job_span){NAN, peaks[curve] ? job_log_number(meter->log, peaks[curve]) : NAN};
    for (enum figure_group group = 0; group < GROUP_NETWORK; group++)
        for (size_t i = 0; i < count; i++)
            if (i != at && covers(&meters[i], meter, group))
                *APPEND(self->covering[group], self->covering_count[group]) = i;
}

static bool runs_at(const struct job_meter *meter, double time_s)
{
    return time_s > meter->start_s && time_s < meter->start_s + meter->elapsed_s;
}

static bool is_covered(const struct node_meter *meters, size_t at, enum figure_group group,
                       double time_s)
{
    for (size_t i = 0; i < meters[at].covering_count[group]; i++)
        if (runs_at(meters[meters[at].covering[group][i]].meter, time_s))
            return true;
    return false;
}

/* Adds a meter's figures in a span to those of its node, as far as they count. */
static void add_meter_span(struct node_meter *self, const bool counts[GROUP_COUNT], double from_s,
                           double until_s, struct job_span together[CURVE_GPU_USE])
{
    const struct job_meter *meter = self->meter;
    double seconds = until_s - from_s;
    for (size_t group = 0; group < GROUP_COUNT; group++)
        self->counted_s[group] += counts[group] * seconds;
    for (size_t curve = 0; curve < CURVE_GPU_USE; curve++) {
        struct job_span span = meter->log->window_count == 0
                                   ? self->whole[curve]
                                   : job_log_span(meter->log, curve, from_s - meter->start_s,
                                                  until_s - meter->start_s);
        if (curve < CURVE_MEMORY && span.mean > 0) {
            self->amount[curve] += span.mean * seconds;
            self->counted_amount[curve] += counts[group_of[curve]] * span.mean * seconds;
        }
        if (counts[group_of[curve]])
            together[curve] = (struct job_span){add(together[curve].mean, span.mean),
                                                add(together[curve].highest, span.highest)};
    }
}

/* A span lies in one window, and no meter starts or ends within it. */
static void add_span(struct job_sum *sum, struct node_peaks *peaks, struct node_meter *meters,
                     size_t count, double from_s, double until_s)
{
    struct job_span together[CURVE_GPU_USE];
    for (size_t curve = 0; curve < CURVE_GPU_USE; curve++)
        together[curve] = (struct job_span){NAN, NAN};
    double middle_s = (from_s + until_s) / 2, tasks = 0, cores = NAN, memory_bytes = NAN;
    double unsampled_bytes = NAN;
    bool is_first = true;
    for (size_t i = 0; i < count; i++) {
        if (!runs_at(meters[i].meter, middle_s))
            continue;
        bool counts[GROUP_COUNT] = {[GROUP_NETWORK] = is_first};
        is_first = false;
        for (enum figure_group group = 0; group < GROUP_NETWORK; group++)
            counts[group] = !is_covered(meters, i, group, middle_s);
        add_meter_span(&meters[i], counts, from_s, until_s, together);
        if (counts[GROUP_MEMORY])
            unsampled_bytes = add(unsampled_bytes, meters[i].unsampled_bytes);
        if (counts[GROUP_BOOKING] && is_task(meters[i].meter)) {
            tasks++;
            cores = add(cores, meters[i].cores);
            memory_bytes = add(memory_bytes, meters[i].memory_bytes);
        }
    }
    peaks->tasks = fmax(peaks->tasks, tasks);
    peaks->task_cores = fmax(peaks->task_cores, cores);
    peaks->task_memory_bytes = fmax(peaks->task_memory_bytes, memory_bytes);
    peaks->cores = fmax(peaks->cores, together[CURVE_CPU].highest);
    peaks->memory_bytes = fmax(peaks->memory_bytes, together[CURVE_MEMORY].highest);
    peaks->needed_bytes =
        fmax(peaks->needed_bytes, add(together[CURVE_ANONYMOUS].highest, unsampled_bytes));

    double width_s = (double)sum->window_s,
           window = fmin(floor(middle_s / width_s), JOB_WINDOWS - 1);
    double share = (until_s - from_s) / fmin(width_s, sum->use.elapsed_s - window * width_s);
    for (size_t curve = 0, at = (size_t)window; curve < CURVE_GPU_USE; curve++)
        if (job_curve_is_mean(curve))
            sum->curves[curve][at] = add(sum->curves[curve][at], together[curve].mean * share);
        else
            peaks->levels[curve][at] = fmax(peaks->levels[curve][at], together[curve].highest);
}

static void add_spans(struct job_sum *sum, struct node_peaks *peaks, struct node_meter *meters,
                      size_t count)
{
    double *edges = NULL;
    size_t edge_count = 0;
    for (size_t i = 0; i < sum->window_count; i++)
        *APPEND(edges, edge_count) = (double)i * (double)sum->window_s;
    for (size_t i = 0; i < count; i++) {
        *APPEND(edges, edge_count) = meters[i].meter->start_s;
        *APPEND(edges, edge_count) = meters[i].meter->start_s + meters[i].meter->elapsed_s;
    }
    if (edges)
        qsort(edges, edge_count, sizeof *edges, by_value);
    for (size_t i = 1; i < edge_count; i++)
        if (edges[i] > edges[i - 1])
            add_span(sum, peaks, meters, count, edges[i - 1], edges[i]);
    free(edges);
}

/* The part of a total that no other meter has counted: by the curve, or else by the time. */
static void add_totals(struct job_sum *sum, const struct node_meter *self)
{
    const struct job_meter *meter = self->meter;
    double time_share[GROUP_COUNT];
    for (size_t group = 0; group < GROUP_COUNT; group++)
        time_share[group] = meter->elapsed_s > 0 ? self->counted_s[group] / meter->elapsed_s : 1;
    for (size_t curve = 0; curve < CURVE_MEMORY; curve++) {
        double share = self->amount[curve] > 0 ? self->counted_amount[curve] / self->amount[curve]
                                               : time_share[group_of[curve]];
        sum->totals[curve] = add(sum->totals[curve], share * job_log_total(meter->log, curve));
    }
    sum->major_faults = add(sum->major_faults, time_share[GROUP_PROCESSES] *
                                                   job_log_number(meter->log, "major_faults"));
}

/* What the job booked on the node. If tasks are missing, that would be set against too little use.
 */
static double booked_on_node(const struct job_sum *sum, const struct job_meter *meters,
                             size_t count, const char *key, const char *node_key, double by_tasks)
{
    double booked = NAN;
    for (size_t i = 0; i < count; i++)
        if (!is_task(&meters[i]))
            booked = fmax(booked, job_log_number(meters[i].log, key));
        else if (!sum->use.is_part)
            booked = fmax(booked, job_log_number(meters[i].log, node_key));
    return isnan(booked) ? by_tasks : booked;
}

static void add_peaks(struct job_sum *sum, struct node_peaks *peaks, const struct job_meter *meters,
                      size_t count)
{
    for (size_t curve = CURVE_MEMORY; curve < CURVE_GPU_USE; curve++)
        for (size_t i = 0; i < JOB_WINDOWS; i++)
            sum->curves[curve][i] = add(sum->curves[curve][i], peaks->levels[curve][i]);
    for (size_t i = 0; i < count; i++) { /* a meter's own peak may lie between its samples */
        peaks->cores = fmax(peaks->cores, job_log_number(meters[i].log, "peak_cpu_cores"));
        peaks->memory_bytes = fmax(peaks->memory_bytes, meters[i].peak_bytes);
        peaks->needed_bytes = fmax(peaks->needed_bytes, meters[i].needed_bytes);
    }
    struct job_use *use = &sum->use;
    double memory_bytes = booked_on_node(sum, meters, count, "booked_memory_bytes",
                                         "node_booked_memory_bytes", peaks->task_memory_bytes);
    use->cores +=
        booked_on_node(sum, meters, count, "booked_cores", "node_booked_cores", peaks->task_cores);
    use->booked_gpus += booked_on_node(sum, meters, count, "booked_gpus", "node_booked_gpus", NAN);
    use->peak_cores = add(use->peak_cores, peaks->cores);
    use->tasks += peaks->tasks;
    sum->all_memory_bytes += memory_bytes;
    if (isnan(use->needed_bytes) || peaks->needed_bytes > use->needed_bytes) {
        use->needed_bytes = peaks->needed_bytes;
        use->memory_bytes = memory_bytes;
        sum->peak_bytes =
            count > 1 ? fmax(peaks->memory_bytes, peaks->needed_bytes) : peaks->memory_bytes;
    }
}

static void add_node(struct job_sum *sum, const struct job_meter *first, size_t count)
{
    struct node_meter *meters = xcalloc(count, sizeof *meters);
    struct node_peaks peaks = {NAN, NAN, NAN, 0, NAN, NAN, {{0}}};
    for (size_t curve = 0; curve < CURVE_GPU_USE; curve++)
        for (size_t i = 0; i < JOB_WINDOWS; i++)
            peaks.levels[curve][i] = NAN;
    for (size_t i = 0; i < count; i++)
        prepare_meter(&meters[i], first, count, i);
    add_spans(sum, &peaks, meters, count);
    add_peaks(sum, &peaks, first, count);
    for (size_t i = 0; i < count; i++) {
        add_totals(sum, &meters[i]);
        for (size_t group = 0; group < GROUP_COUNT; group++)
            free(meters[i].covering[group]);
    }
    free(meters);
}

static void add_card_curves(struct job_sum *sum, size_t card, const struct job_meter *meter,
                            size_t at)
{
    for (size_t curve = CURVE_GPU_USE; card < JOB_GPUS_MAX && curve < CURVE_COUNT;
         curve += JOB_GPUS_MAX)
        for (size_t i = 0; i < sum->window_count; i++) {
            double from_s = (double)i * (double)sum->window_s - meter->start_s;
            struct job_span span =
                job_log_span(meter->log, curve + at, from_s, from_s + (double)sum->window_s);
            double *value = &sum->curves[curve + card][i];
            *value = fmax(*value, job_curve_is_mean(curve) ? span.mean : span.highest);
        }
}

/* Slurm may number the cards anew for each task, so they are told apart by their UUIDs. */
static void add_cards(struct job_sum *sum)
{
    struct intern_table names = {0};
    for (const struct job_meter *meter = sum->meters; meter < sum->meters + sum->meter_count;
         meter++)
        for (size_t at = 0; at < meter->log->gpu_count; at++) {
            const struct job_gpu *gpu = &meter->log->gpus[at];
            char *name =
                xasprintf("%s %s %g", meter->host, gpu->uuid, *gpu->uuid ? 0 : (double)gpu->index);
            size_t index = intern_add(&names, name);
            free(name);
            struct job_span use = job_log_span(meter->log, CURVE_GPU_USE + at, 0, INFINITY);
            struct job_card seen = {meter, at, isnan(gpu->mean_use) ? use.mean : gpu->mean_use,
                                    fmax(gpu->peak_use, use.highest),
                                    gpu->shared || gpu->mig ||
                                        job_log_holds(meter->log, "gpu_is_node_scoped", "true")};
            if (index == sum->card_count)
                *APPEND(sum->cards, sum->card_count) = seen;
            struct job_card *card = &sum->cards[index];
            card->mean_use = fmax(card->mean_use, seen.mean_use);
            card->peak_use = fmax(card->peak_use, seen.peak_use);
            card->is_shared |= seen.is_shared;
            add_card_curves(sum, index, meter, at);
        }
    for (size_t i = 0; i < sum->card_count; i++)
        job_use_add_gpu(&sum->use, sum->cards[i].is_shared, sum->cards[i].mean_use,
                        sum->cards[i].peak_use);
    intern_free(&names);
}

static void count_tasks(struct job_sum *sum)
{
    struct intern_table steps = {0}, tasks = {0};
    double expected = 0;
    for (const struct job_meter *meter = sum->meters; meter < sum->meters + sum->meter_count;
         meter++) {
        if (!is_task(meter))
            continue;
        size_t known = steps.count;
        if (intern_add(&steps, meter->step) == known)
            expected += fmax(job_log_number(meter->log, "tasks"), 1);
        char *name = xasprintf("%.0f %s", meter->task, meter->step);
        intern_add(&tasks, name);
        free(name);
        if (meter->elapsed_s >= SHORTEST_TASK_S)
            sum->use.busiest_task_cores =
                fmax(sum->use.busiest_task_cores, meter->cpu_s / meter->elapsed_s);
    }
    sum->tasks_seen = tasks.count;
    sum->tasks_missing = (size_t)fmin(fmax(expected - (double)tasks.count, 0), UINT32_MAX);
    intern_free(&steps);
    intern_free(&tasks);
}

/* What holds for the whole job, before its nodes are added. */
static void read_whole_job(struct job_sum *sum, struct job_logs *logs)
{
    static const int gravity[] = {[JOB_SUCCEEDED] = 0,
                                  [JOB_NOT_ENDED] = 1,
                                  [JOB_FAILED] = 2,
                                  [JOB_OUT_OF_TIME] = 3,
                                  [JOB_OUT_OF_MEMORY] = 4};
    const struct job_meter *first = sum->worst = sum->meters, *end = first + sum->meter_count;
    const char *environment = job_log_text(logs, first->log, "parallel_environment");
    const char *scheduler = job_log_text(logs, first->log, "scheduler");
    struct job_use *use = &sum->use;
    *use = (struct job_use){
        .scheduler = *scheduler ? scheduler : NULL,
        .parallel_environment = *environment ? environment : NULL,
        .walltime_attribute = job_log_text(logs, first->log, "walltime_attribute"),
        .is_torque = job_log_holds(first->log, "scheduler_variant", "\"torque\""),
        .nodes = job_log_number(first->log, "nodes"),
    };
    use->peak_cores = use->busiest_task_cores = use->needed_bytes = use->walltime_s =
        use->earlier_s = NAN;
    count_tasks(sum);
    for (const struct job_meter *meter = first; meter < end; meter++) {
        if (gravity[job_meter_end(meter)] > gravity[job_meter_end(sum->worst)])
            sum->worst = meter;
        use->elapsed_s = fmax(use->elapsed_s, meter->start_s + meter->elapsed_s);
        use->walltime_s =
            fmax(use->walltime_s, job_log_number(meter->log, "booked_walltime_seconds"));
        use->earlier_s =
            fmax(use->earlier_s, sum->start_time - job_log_number(meter->log, "job_start_time"));
        use->misses_tasks |=
            sum->tasks_seen == 0 && job_log_holds(meter->log, "misses_tasks", "true");
    }
    for (const struct job_meter *meter = first; meter < end; meter += count_on_node(meter, end))
        sum->node_count++;
    use->end = job_meter_end(sum->worst);
    use->is_part = sum->tasks_missing > 0 || (double)sum->node_count < use->nodes ||
                   (sum->meter_count == 1 && job_log_number(first->log, "booked_cores") <
                                                 job_log_number(first->log, "node_booked_cores"));
    use->nodes = fmax(use->nodes, (double)sum->node_count);
}

static void prepare_curves(struct job_sum *sum)
{
    sum->window_s = 1;
    while (sum->use.elapsed_s > (double)(sum->window_s * JOB_WINDOWS))
        sum->window_s *= 2;
    sum->window_count = (size_t)ceil(sum->use.elapsed_s / (double)sum->window_s);
    for (size_t curve = 0; curve < CURVE_COUNT; curve++)
        for (size_t i = 0; i < JOB_WINDOWS; i++)
            sum->curves[curve][i] = NAN;
    for (size_t curve = 0; curve < CURVE_MEMORY; curve++)
        sum->totals[curve] = NAN;
    sum->major_faults = NAN;
}

struct job_sum *job_sum_new(struct job_logs *logs, struct error *err)
{
    for (size_t i = 1; i < logs->count; i++)
        if (!slice_equal(job_log_value(logs->of[i], "job_id"),
                         job_log_value(logs->of[0], "job_id"))) {
            error_set(err, "the logs are of different jobs, '%s' and '%s'",
                      job_log_text(logs, logs->of[0], "job_id"),
                      job_log_text(logs, logs->of[i], "job_id"));
            return NULL;
        }
    struct job_sum *sum = xcalloc(1, sizeof *sum);
    list_meters(sum, logs);
    read_whole_job(sum, logs);
    prepare_curves(sum);
    const struct job_meter *end = sum->meters + sum->meter_count;
    for (const struct job_meter *meter = sum->meters; meter < end;
         meter += count_on_node(meter, end))
        add_node(sum, meter, count_on_node(meter, end));
    add_cards(sum);

    sum->use.cpu_s = sum->totals[CURVE_CPU];
    bool has_samples = true;
    double booked_tasks = NAN;
    for (const struct job_meter *meter = sum->meters; meter < end; meter++) {
        has_samples &= meter->log->window_count > 0 || meter->elapsed_s == 0;
        booked_tasks = fmax(booked_tasks, job_log_number(meter->log, "booked_tasks"));
    }
    if (!sum->use.is_part)
        sum->use.tasks = fmax(sum->use.tasks, booked_tasks);
    if (!has_samples)
        sum->window_count = 0;
    return sum;
}

void job_sum_free(struct job_sum *sum)
{
    free(sum->meters);
    free(sum->cards);
    free(sum);
}
