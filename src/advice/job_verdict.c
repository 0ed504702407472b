#include "advice/job_verdict.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"

#define MIB 1048576.0
#define LARGEST_ASK 1e12

/* Use over booking: below the first is over-booked, and above the second under-booked. */
#define CORES_LOW 0.75
#define CORES_HIGH 1.1
#define MEMORY_LOW 0.6
#define MEMORY_HIGH 0.95
#define GPUS_LOW 0.1
#define TIME_LOW 0.5
#define TIME_HIGH 0.95

#define MARGIN 1.25        /* on what was needed */
#define AFTER_KILL 2       /* on a limit that was hit, as the need is not known */
#define CORE_SLACK 0.1     /* so that 2.05 busy cores ask for 2 */
#define SHORTEST_RUN_S 0.2 /* in less, the start of a program decides its use of cores */
#define LATE_START_S 60
#define GPU_IDLE_BELOW 0.02 /* a card that was never busier is not needed */

/* What to ask for. A figure that should stay is 0, and for GPUs -1. */
struct ask {
    int64_t tasks, cores_per_task;
    int64_t memory_mib, gpus; /* on each node */
    int64_t walltime_s;
};

struct amount_text describe_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    struct amount_text out = {"unknown"};
    size_t unit = 0;
    while (bytes >= 1024 && unit + 1 < COUNT_OF(units)) {
        bytes /= 1024;
        unit++;
    }
    if (isfinite(bytes))
        snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0 && bytes < 100, bytes, units[unit]);
    return out;
}

struct amount_text describe_seconds(double seconds)
{
    struct amount_text out = {"unknown"};
    if (seconds >= 60 && seconds < 1e15)
        snprintf(out.text, sizeof out.text, "%s", format_duration((int64_t)seconds).text);
    else if (isfinite(seconds))
        snprintf(out.text, sizeof out.text, "%.*fs", seconds < 10 ? 2 : 0, seconds);
    return out;
}

void job_use_add_gpu(struct job_use *use, bool is_shared, double mean_use, double peak_use)
{
    use->shared_gpus += is_shared;
    if (is_shared || isnan(mean_use))
        return;
    use->gpus++;
    use->gpus_used += mean_use >= GPU_IDLE_BELOW || peak_use >= GPU_IDLE_BELOW;
    use->gpu_use_sum += mean_use;
}

/* The next multiple of `step`, and at least one. */
static int64_t round_up(double amount, int64_t step)
{
    double steps = (amount < LARGEST_ASK ? amount : LARGEST_ASK) / (double)step;
    int64_t whole = steps > 0 ? (int64_t)steps : 0;
    return max64(whole + ((double)whole < steps), 1) * step;
}

static double count_or_one(double count)
{
    return count >= 1 ? count : 1;
}

static double task_count(const struct job_use *use)
{
    double tasks = use->tasks >= use->nodes || isnan(use->nodes) ? use->tasks : use->nodes;
    return count_or_one(tasks > use->cores ? use->cores : tasks);
}

static enum fit fit_of(double used, double booked, double low, double high)
{
    if (!(booked > 0) || isnan(used))
        return FIT_UNKNOWN;
    return used < low * booked ? FIT_OVER : used > high * booked ? FIT_UNDER : FIT_WELL;
}

/* Tasks keep their number if fewer cores for each will do. If a few tasks do all the work, no
 * booking mends that. */
static void ask_for_cores(const struct job_use *use, enum fit fit, double busy, struct ask *ask)
{
    double tasks = task_count(use), each = use->cores / tasks;
    double busiest =
        use->busiest_task_cores > busy / tasks ? use->busiest_task_cores : busy / tasks;
    int64_t needed = round_up(busiest - CORE_SLACK, 1);
    if (fit == FIT_UNDER ? (double)needed > each : (double)needed < each)
        ask->cores_per_task = needed;
    bool all_wait = !(use->busiest_task_cores >= CORES_LOW * (double)needed);
    int64_t fewer = round_up(busy - CORE_SLACK, round_up(count_or_one(use->nodes), 1));
    if (fit == FIT_OVER && needed == 1 && all_wait && (double)fewer < tasks &&
        busy < CORES_LOW * tasks)
        ask->tasks = fewer;
}

static enum fit judge_cores(const struct job_use *use, struct buffer *reason, struct ask *ask)
{
    double busy = use->elapsed_s >= SHORTEST_RUN_S ? use->cpu_s / use->elapsed_s : NAN;
    if (isnan(busy))
        return FIT_UNKNOWN;
    buffer_printf(reason, "%.1f busy on average", busy);
    if (use->cores > 0)
        buffer_printf(reason, ", of %g booked", use->cores);
    if (use->busiest_task_cores > 1.5 * busy / task_count(use) + CORE_SLACK)
        buffer_add_text(reason, "; the work is spread unevenly over the tasks");
    enum fit fit = fit_of(busy, use->cores, CORES_LOW, CORES_HIGH);
    if (fit == FIT_OVER && (double)round_up(busy - CORE_SLACK, 1) >= use->cores)
        return FIT_WELL; /* a core is booked whole */
    if (fit == FIT_UNDER || (fit == FIT_OVER && use->end == JOB_SUCCEEDED))
        ask_for_cores(use, fit, busy, ask);
    return fit;
}

static enum fit judge_memory(const struct job_use *use, struct buffer *reason, struct ask *ask)
{
    bool killed = use->end == JOB_OUT_OF_MEMORY;
    double needed = use->needed_bytes, booked = use->memory_bytes;
    if (killed)
        buffer_add_text(reason, "the job was killed for lack of it");
    else if (!isnan(needed))
        buffer_printf(reason, "%s needed%s, without the page cache", describe_bytes(needed).text,
                      use->nodes > 1 && !use->is_part ? " on the fullest node" : "");
    if (reason->length > 0 && booked > 0)
        buffer_printf(reason, "; %s booked", describe_bytes(booked).text);

    enum fit fit = killed ? FIT_UNDER : fit_of(needed, booked, MEMORY_LOW, MEMORY_HIGH);
    double mib = (killed ? AFTER_KILL * (booked > needed || isnan(needed) ? booked : needed)
                         : MARGIN * needed) /
                 MIB;
    int64_t rounded = round_up(mib, mib < 1024 ? 128 : mib < 8192 ? 256 : 1024);
    bool is_less =
        fit != FIT_WELL && use->end == JOB_SUCCEEDED && !((double)rounded * MIB >= booked);
    if (mib > 0 && (fit == FIT_UNDER || is_less))
        ask->memory_mib = rounded;
    return fit;
}

static enum fit judge_gpus(const struct job_use *use, struct buffer *reason, struct ask *ask)
{
    if (use->shared_gpus > 0) {
        buffer_add_text(reason, "other jobs may be on the same cards, so their use is not judged");
        return FIT_UNKNOWN;
    }
    if (!(use->gpus > 0))
        return FIT_UNKNOWN;
    buffer_printf(reason, "%g of %g used, %.0f%% busy on average", use->gpus_used, use->gpus,
                  100 * use->gpu_use_sum / use->gpus);
    double nodes = count_or_one(use->nodes);
    int64_t each = use->gpus_used > 0 ? round_up(use->gpus_used / nodes, 1) : 0;
    if (use->end == JOB_SUCCEEDED && (double)each * nodes < use->gpus)
        ask->gpus = each;
    return use->gpus_used < use->gpus || use->gpu_use_sum < GPUS_LOW * use->gpus ? FIT_OVER
                                                                                 : FIT_WELL;
}

static int64_t asked_tasks(const struct job_use *use, const struct ask *ask)
{
    return ask->tasks ? ask->tasks : round_up(task_count(use), 1);
}

/* In the whole job, whether they change or not. */
static double asked_cores(const struct job_use *use, const struct ask *ask)
{
    double each = ask->cores_per_task ? (double)ask->cores_per_task : use->cores / task_count(use);
    return each * (double)asked_tasks(use, ask);
}

/* What fewer cores can cost at most: the work of the peaks has to wait its turn. */
static double slowdown_s(const struct job_use *use, const struct ask *ask)
{
    double cores = asked_cores(use, ask);
    double peak = use->peak_cores < use->cores ? use->peak_cores : use->cores;
    if (!(peak > cores))
        return 0;
    double by_peak = use->elapsed_s * (peak / cores - 1), by_work = use->cpu_s / cores;
    return by_peak < by_work ? by_peak : by_work;
}

static enum fit judge_time(const struct job_use *use, struct buffer *reason, struct ask *ask)
{
    bool killed = use->end == JOB_OUT_OF_TIME;
    double used_s = use->elapsed_s + (use->earlier_s > 0 ? use->earlier_s : 0),
           booked_s = use->walltime_s;
    buffer_printf(reason, killed ? "the job was ended at its limit after %s" : "%s used",
                  describe_seconds(used_s).text);
    if (booked_s > 0)
        buffer_printf(reason, "; %s booked", describe_seconds(booked_s).text);
    if (use->end == JOB_NOT_ENDED && !(used_s > TIME_HIGH * booked_s))
        return FIT_UNKNOWN;

    enum fit fit = killed ? FIT_UNDER : fit_of(used_s, booked_s, TIME_LOW, TIME_HIGH);
    if (fit == FIT_OVER && use->end != JOB_SUCCEEDED)
        return FIT_UNKNOWN; /* it did not run to its end */
    double needed_s = used_s + slowdown_s(use, ask);
    double seconds = killed || use->end == JOB_NOT_ENDED
                         ? AFTER_KILL * (booked_s > used_s ? booked_s : used_s)
                         : MARGIN * needed_s;
    int64_t rounded = round_up(seconds, seconds < 2 * HOUR_S ? 5 * MINUTE_S : 30 * MINUTE_S);
    bool is_less = fit != FIT_WELL && use->end == JOB_SUCCEEDED && !((double)rounded >= booked_s);
    if (fit == FIT_UNDER || needed_s > TIME_HIGH * booked_s || is_less)
        ask->walltime_s = rounded;
    return fit;
}

/* Adds one option of several. */
#define add_option(out, between, ...)                                                              \
    (buffer_add_text(out, (out)->length ? between : ""), buffer_printf(out, __VA_ARGS__))

static struct amount_text size_text(int64_t mib, const char *mega, const char *giga)
{
    struct amount_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64 "%s", mib % 1024 ? mib : mib / 1024,
             mib % 1024 ? mega : giga);
    return out;
}

static struct amount_text clock_text(int64_t seconds, const char *ending)
{
    struct amount_text out;
    snprintf(out.text, sizeof out.text, "%02" PRId64 ":%02" PRId64 "%s", seconds / HOUR_S,
             seconds / MINUTE_S % 60, ending);
    return out;
}

static bool changes_cores(const struct ask *ask)
{
    return ask->tasks || ask->cores_per_task;
}

static int64_t on_each_node(const struct job_use *use, double amount)
{
    return round_up(amount / count_or_one(use->nodes), 1);
}

/* Memory may have been booked by the core, and must not shrink with the cores. */
static int64_t memory_to_state(const struct job_use *use, const struct ask *ask)
{
    bool stays = !ask->memory_mib && changes_cores(ask) && use->memory_bytes > 0;
    return stays ? round_up(use->memory_bytes / MIB, 1) : ask->memory_mib;
}

static void advise_slurm(const struct job_use *use, const struct ask *ask, struct buffer *out)
{
    int64_t mib = memory_to_state(use, ask);
    if (ask->tasks)
        add_option(out, " ", "--ntasks=%" PRId64, ask->tasks);
    if (ask->cores_per_task)
        add_option(out, " ", "--cpus-per-task=%" PRId64, ask->cores_per_task);
    if (mib)
        add_option(out, " ", "--mem=%s", size_text(mib, "M", "G").text);
    if (ask->gpus > 0)
        add_option(out, " ", "--gres=gpu:%" PRId64, ask->gpus);
    if (ask->walltime_s)
        add_option(out, " ", "--time=%s", clock_text(ask->walltime_s, ":00").text);
    if (ask->gpus == 0) /* --gres=none would leave --gpus standing */
        add_option(out, ", and ", "no --gres or --gpus");
}

/* A select or nodes request replaces the old one whole, so it repeats what stays. */
static void advise_pbs(const struct job_use *use, const struct ask *ask, struct buffer *out)
{
    int64_t nodes = round_up(count_or_one(use->nodes), 1);
    double gpus = ask->gpus >= 0 ? (double)(ask->gpus * nodes) : use->booked_gpus;
    double mib = ask->memory_mib ? (double)ask->memory_mib : use->memory_bytes / MIB;
    if (changes_cores(ask) || ask->gpus >= 0 || (ask->memory_mib && !use->is_torque)) {
        buffer_printf(out, "-l %s=%" PRId64, use->is_torque ? "nodes" : "select", nodes);
        if (use->cores > 0)
            buffer_printf(out, ":%s=%" PRId64, use->is_torque ? "ppn" : "ncpus",
                          on_each_node(use, asked_cores(use, ask)));
        else
            buffer_add_text(out, use->is_torque ? ":ppn=CORES" : ":ncpus=CORES");
        if (!use->is_torque && asked_tasks(use, ask) > nodes)
            buffer_printf(out, ":mpiprocs=%" PRId64,
                          on_each_node(use, (double)asked_tasks(use, ask)));
        if (!use->is_torque && mib > 0)
            buffer_printf(out, ":mem=%s", size_text(round_up(mib, 1), "mb", "gb").text);
        if (gpus > 0)
            buffer_printf(out, ":%s=%" PRId64, use->is_torque ? "gpus" : "ngpus",
                          on_each_node(use, gpus));
    }
    if (use->is_torque && memory_to_state(use, ask)) /* for all nodes together */
        add_option(out, " ", "-l mem=%s",
                   size_text(round_up(mib * (double)nodes, 1), "mb", "gb").text);
    if (ask->walltime_s)
        add_option(out, " ", "-l walltime=%s", clock_text(ask->walltime_s, ":00").text);
}

static void advise_lsf(const struct job_use *use, const struct ask *ask, struct buffer *out)
{
    struct amount_text memory = size_text(ask->memory_mib, "MB", "GB");
    if (changes_cores(ask))
        add_option(out, " ", "-n %" PRId64, round_up(asked_cores(use, ask), 1));
    if (ask->memory_mib)
        add_option(out, " ", "-M %s -R 'rusage[mem=%s/host]'", memory.text, memory.text);
    if (ask->gpus > 0)
        add_option(out, " ", "-gpu num=%" PRId64, ask->gpus);
    if (ask->walltime_s)
        add_option(out, " ", "-W %s", clock_text(ask->walltime_s, "").text);
    if (ask->gpus == 0)
        add_option(out, ", and ", "no -gpu");
}

/* Grid Engine multiplies memory by the slots. */
static void advise_sge(const struct job_use *use, const struct ask *ask, struct buffer *out)
{
    double cores = count_or_one(asked_cores(use, ask));
    if (changes_cores(ask))
        add_option(out, " ", "-pe %s %" PRId64,
                   use->parallel_environment ? use->parallel_environment : "smp",
                   round_up(cores, 1));
    double mib = (double)memory_to_state(use, ask) / (double)on_each_node(use, cores);
    if (mib > 0)
        add_option(out, " ", "-l mem_free=%s", size_text(round_up(mib, 1), "M", "G").text);
    if (ask->gpus >= 0)
        add_option(out, " ", "-l gpu=%" PRId64, ask->gpus);
    if (ask->walltime_s)
        add_option(out, " ", "-l h_rt=%s", clock_text(ask->walltime_s, ":00").text);
}

/* Raising one of the three leaves the others standing. */
static const char *condor_time_command(const struct job_use *use)
{
    const char *attribute = use->walltime_attribute ? use->walltime_attribute : "";
    if (text_equal(attribute, "MaxRuntime"))
        return "+MaxRuntime";
    return text_equal(attribute, "AllowedJobDuration") ? "allowed_job_duration"
                                                       : "allowed_execute_duration";
}

static void advise_condor(const struct job_use *use, const struct ask *ask, struct buffer *out)
{
    if (changes_cores(ask))
        add_option(out, ", ", "request_cpus = %" PRId64, on_each_node(use, asked_cores(use, ask)));
    if (ask->memory_mib)
        add_option(out, ", ", "request_memory = %s", size_text(ask->memory_mib, "MB", "GB").text);
    if (ask->gpus >= 0)
        add_option(out, ", ", "request_gpus = %" PRId64, ask->gpus);
    if (ask->walltime_s)
        add_option(out, ", ", "%s = %" PRId64, condor_time_command(use), ask->walltime_s);
}

static void advise_in_words(const struct job_use *use, const struct ask *ask, struct buffer *out)
{
    int64_t cores = round_up(asked_cores(use, ask), 1);
    if (changes_cores(ask))
        add_option(out, ", ", "%" PRId64 " core%s", cores, cores == 1 ? "" : "s");
    if (ask->memory_mib && use->memory_bytes > 0)
        add_option(out, ", ", "%s", size_text(ask->memory_mib, " MiB", " GiB").text);
    if (ask->gpus >= 0)
        add_option(out, ", ", "%" PRId64 " GPU%s", ask->gpus, ask->gpus == 1 ? "" : "s");
    if (ask->walltime_s && use->walltime_s > 0)
        add_option(out, ", ", "%s", format_duration(ask->walltime_s).text);
}

static void advise(const struct job_use *use, const struct ask *ask, struct buffer *out)
{
    static const struct {
        const char *name;
        void (*advise)(const struct job_use *, const struct ask *, struct buffer *);
    } schedulers[] = {{"slurm", advise_slurm},
                      {"pbs", advise_pbs},
                      {"lsf", advise_lsf},
                      {"sge", advise_sge},
                      {"condor", advise_condor}};
    for (size_t i = 0; use->scheduler && i < COUNT_OF(schedulers); i++)
        if (text_equal(use->scheduler, schedulers[i].name)) {
            schedulers[i].advise(use, ask, out);
            return;
        }
    advise_in_words(use, ask, out);
}

static const char *find_obstacle(const struct job_use *use)
{
    if (use->misses_tasks)
        return "the job's tasks ran outside the meter: start a meter in each, as in srun "
               "glueq-meter";
    if (use->is_part)
        return "this is only a part of the job: give the logs of all its tasks and nodes to glueq "
               "report --job";
    if (use->earlier_s > use->elapsed_s + LATE_START_S)
        return "most of the job ran before the meter started";
    return NULL;
}

void job_verdict_make(struct job_verdict *verdict, const struct job_use *use)
{
    static const struct {
        const char *name;
        enum fit (*judge)(const struct job_use *, struct buffer *, struct ask *);
    } resources[BOOKED_COUNT] = {{"cores", judge_cores},
                                 {"memory", judge_memory},
                                 {"GPUs", judge_gpus},
                                 {"time", judge_time}};
    static const char *const words[] = {
        [FIT_WELL] = "well booked", [FIT_OVER] = "over-booked", [FIT_UNDER] = "under-booked"};

    *verdict = (struct job_verdict){.no_advice = find_obstacle(use)};
    struct ask ask = {.gpus = -1};
    for (size_t i = 0; i < BOOKED_COUNT; i++) {
        verdict->of[i].name = resources[i].name;
        bool is_seen = !use->misses_tasks || i == BOOKED_TIME ||
                       (i == BOOKED_MEMORY && use->end == JOB_OUT_OF_MEMORY);
        enum fit fit =
            is_seen ? resources[i].judge(use, &verdict->of[i].reason, &ask) : FIT_UNKNOWN;
        verdict->of[i].fit = fit;
        if (fit != FIT_UNKNOWN)
            add_option(&verdict->headline, "; ", "%s %s", resources[i].name, words[fit]);
    }
    if (verdict->headline.length == 0)
        buffer_add_text(&verdict->headline,
                        use->cores > 0 || use->memory_bytes > 0 || use->walltime_s > 0
                            ? "too little was measured to judge the booking"
                            : "no booking to compare with");
    if (!verdict->no_advice)
        advise(use, &ask, &verdict->advice);
    if (!verdict->no_advice && verdict->advice.length == 0 && use->end != JOB_SUCCEEDED)
        verdict->no_advice = "the job did not run to a good end, so it may need more than it used";
}

void job_verdict_free(struct job_verdict *verdict)
{
    buffer_free(&verdict->headline);
    buffer_free(&verdict->advice);
    for (size_t i = 0; i < BOOKED_COUNT; i++)
        buffer_free(&verdict->of[i].reason);
}
