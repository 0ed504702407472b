#include "meter/allocation.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/number.h"
#include "base/text.h"
#include "meter/kernel.h"

#define MIB 1048576.0
#define DIGITS "0123456789"
#define NODE_LIST_LIMIT 1000 /* every sample repeats it */

struct batch_system {
    const char *name;
    /* False, with nothing changed, if the environment is not that of one of its jobs. */
    bool (*read)(struct allocation *allocation, struct buffer *scratch);
    bool (*owns_cgroup)(const struct allocation *allocation, const char *parent, const char *name);
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Schedulers write 0 for "no limit". */
static double positive(const char *text)
{
    int64_t count;
    return text && parse_count(text, INT64_MAX, &count) && count > 0 ? (double)count : ABSENT;
}

static double count_in(const char *name)
{
    return positive(variable(name));
}

static double either(double first, double second)
{
    return is_known(first) ? first : second;
}

/* What follows the prefix, or NULL if the text is NULL or does not start with it. */
static const char *after(const char *text, const char *prefix)
{
    return text && text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static bool is_digits(const char *text)
{
    return text && *text && !text[strspn(text, DIGITS)];
}

static char *read_named_file(const char *name, struct buffer *scratch)
{
    return kernel_read(scratch, "%s", variable(name) ? variable(name) : "");
}

static bool same_host(const char *a, const char *b)
{
    size_t length = strcspn(a, ".");
    return length == strcspn(b, ".") && strncasecmp(a, b, length) == 0;
}

enum host_format {
    HOST_A_LINE,
    HOST_AND_SLOTS_A_LINE,
    HOST_AND_SLOTS_PAIRS
};

/* Notes the job's nodes, and returns its slots on this one. */
static double read_hosts(struct allocation *allocation, char *text, enum host_format format)
{
    struct intern_table hosts = {0};
    struct buffer list = {0};
    double here = 0, everywhere = 0;
    for (char *line; (line = text_next_word(&text, "\r\n"));) {
        for (const char *host; (host = text_next_word(&line, " \t"));) {
            double slots = format == HOST_A_LINE ? 1 : positive(text_next_word(&line, " \t"));
            size_t known = hosts.count;
            if (intern_add(&hosts, host) == known)
                buffer_printf(&list, "%s%s", known ? "," : "", host);
            here += same_host(host, allocation->host) ? slots : 0;
            everywhere += slots;
            if (format != HOST_AND_SLOTS_PAIRS)
                break;
        }
    }
    if (hosts.count > 0) {
        allocation->nodes = (double)hosts.count;
        allocation->node_list = arena_strdup(&allocation->arena, list.bytes);
    }
    /* A job's only node is this one, whatever the scheduler calls it. */
    double slots = hosts.count == 1 ? everywhere : here;
    intern_free(&hosts);
    buffer_free(&list);
    return slots > 0 ? slots : ABSENT;
}

static const char *join_id(struct allocation *allocation, const char *open, const char *close)
{
    if (!allocation->task)
        return allocation->number;
    char *id = xasprintf("%s%s%s%s", allocation->number, open, allocation->task, close);
    const char *kept = arena_strdup(&allocation->arena, id);
    free(id);
    return kept;
}

static bool read_slurm(struct allocation *allocation, struct buffer *scratch)
{
    (void)scratch;
    if (!(allocation->job_id = variable("SLURM_JOB_ID")))
        return false;
    allocation->alias = variable("SLURM_JOB_SLUID");
    allocation->queue = variable("SLURM_JOB_PARTITION");
    allocation->node_list = variable("SLURM_JOB_NODELIST");
    allocation->nodes = count_in("SLURM_JOB_NUM_NODES");
    allocation->cores = count_in("SLURM_CPUS_ON_NODE");
    allocation->gpus = count_in("SLURM_GPUS_ON_NODE");
    allocation->memory_bytes =
        MIB * either(count_in("SLURM_MEM_PER_NODE"),
                     either(count_in("SLURM_MEM_PER_CPU") * allocation->cores,
                            count_in("SLURM_MEM_PER_GPU") * allocation->gpus));
    /* Both from Slurm 23.02 on. */
    allocation->start_time = count_in("SLURM_JOB_START_TIME");
    double walltime_s = count_in("SLURM_JOB_END_TIME") - allocation->start_time;
    allocation->walltime_s = walltime_s > 0 ? walltime_s : ABSENT;
    return true;
}

static bool slurm_owns(const struct allocation *allocation, const char *parent, const char *name)
{
    (void)parent;
    const char *id = after(name, "job_");
    return id ? text_equal(id, allocation->job_id)
              : allocation->alias && text_equal(name, allocation->alias);
}

static bool read_pbs(struct allocation *allocation, struct buffer *scratch)
{
    const char *id = allocation->job_id = variable("PBS_JOBID");
    if (!id)
        return false;
    size_t length = strcspn(id, "[.");
    allocation->number = arena_strndup(&allocation->arena, id, length);
    const char *task = after(id + length, "[");
    if (task)
        allocation->task = arena_strndup(&allocation->arena, task, strspn(task, DIGITS));
    allocation->queue = variable("PBS_QUEUE");
    allocation->nodes = count_in("PBS_NUM_NODES");

    /* The node file has a line for each core in Torque, but for each MPI rank in PBS Pro. */
    double ranks = read_hosts(allocation, read_named_file("PBS_NODEFILE", scratch), HOST_A_LINE);
    allocation->cores = either(larger(ranks, count_in("NCPUS")), count_in("PBS_NUM_PPN"));
    allocation->walltime_s = count_in("PBS_WALLTIME");
    if (!(allocation->nodes > 1)) { /* some sites export the totals of the whole job */
        allocation->cores = either(count_in("PBS_NCPUS"), allocation->cores);
        allocation->gpus = count_in("PBS_NGPUS");
        allocation->memory_bytes = count_in("PBS_VMEM");
    }
    return true;
}

/* NUMBER.TASK; any task will do for a job that is no array. */
static bool is_number_and_task(const struct allocation *allocation, const char *name)
{
    const char *task = after(after(name, allocation->number), ".");
    return is_digits(task) && (!allocation->task || text_equal(task, allocation->task));
}

static bool pbs_owns(const struct allocation *allocation, const char *parent, const char *name)
{
    if (!text_equal(parent, "jobs"))
        return text_equal(name, allocation->job_id);
    /* cgroup v2: the server's name is left out. */
    return text_equal(name, allocation->job_id) || is_number_and_task(allocation, name) ||
           (!allocation->task && text_equal(name, allocation->number));
}

static bool read_lsf(struct allocation *allocation, struct buffer *scratch)
{
    if (!variable("LSB_JOBID"))
        return false;
    allocation->number = variable("LSB_JOBID");
    allocation->task = is_known(count_in("LSB_JOBINDEX")) ? variable("LSB_JOBINDEX") : NULL;
    allocation->job_id = join_id(allocation, "[", "]");
    allocation->queue = variable("LSB_QUEUE");

    buffer_truncate(scratch, 0);
    if (variable("LSB_MCPU_HOSTS"))
        buffer_add_text(scratch, variable("LSB_MCPU_HOSTS"));
    allocation->cores = read_hosts(allocation, buffer_text(scratch), HOST_AND_SLOTS_PAIRS);
    if (!(allocation->nodes > 1))
        allocation->cores = either(allocation->cores, count_in("LSB_DJOB_NUMPROC"));
    return true;
}

static bool lsf_owns(const struct allocation *allocation, const char *parent, const char *name)
{
    (void)parent;
    const char *id = after(name, "job.");
    return after(after(id, allocation->number), ".") || after(after(id, allocation->job_id), ".");
}

static bool read_sge(struct allocation *allocation, struct buffer *scratch)
{
    /* Other software sets JOB_ID too. */
    if (!variable("JOB_ID") || !(variable("SGE_ROOT") || variable("SGE_TASK_ID") ||
                                 variable("SGE_JOB_SPOOL_DIR") || variable("NSLOTS")))
        return false;
    allocation->number = variable("JOB_ID");
    allocation->task = is_digits(variable("SGE_TASK_ID")) ? variable("SGE_TASK_ID") : NULL;
    allocation->job_id = join_id(allocation, ".", "");
    allocation->queue = variable("QUEUE");
    allocation->nodes = count_in("NHOSTS");
    allocation->cores =
        read_hosts(allocation, read_named_file("PE_HOSTFILE", scratch), HOST_AND_SLOTS_A_LINE);
    if (!(allocation->nodes > 1))
        allocation->cores = either(allocation->cores, count_in("NSLOTS"));
    return true;
}

static bool sge_owns(const struct allocation *allocation, const char *parent, const char *name)
{
    (void)parent;
    return is_number_and_task(allocation, name);
}

/* The value on an ad's line `NAME = VALUE`, without quotes, or NULL. */
static const char *attribute(struct allocation *allocation, const char *ad, const char *name)
{
    for (const char *line = ad; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *value =
            strncasecmp(line, name, strlen(name)) == 0 ? after(line + strlen(name), " = ") : NULL;
        if (value) {
            value += *value == '"';
            return arena_strndup(&allocation->arena, value, strcspn(value, "\"\r\n"));
        }
    }
    return NULL;
}

/* An expression is not evaluated: it counts as unknown. */
static double ad_amount(struct allocation *allocation, const char *ad, const char *name)
{
    const char *text = attribute(allocation, ad, name);
    double amount;
    return text && parse_real(text, &amount) && amount > 0 && amount < 1e12 ? amount : ABSENT;
}

static bool read_condor(struct allocation *allocation, struct buffer *scratch)
{
    if (!variable("_CONDOR_JOB_AD") && !variable("_CONDOR_SLOT"))
        return false;
    const char *ad = read_named_file("_CONDOR_JOB_AD", scratch);
    allocation->number = attribute(allocation, ad, "ClusterId");
    allocation->task = attribute(allocation, ad, "ProcId");
    allocation->job_id = allocation->number ? join_id(allocation, ".", "") : NULL;
    allocation->queue = "condor";
    allocation->nodes = either(ad_amount(allocation, ad, "MaxHosts"), 1);
    allocation->cores = ad_amount(allocation, ad, "RequestCpus");
    allocation->memory_bytes = MIB * ad_amount(allocation, ad, "RequestMemory");
    allocation->gpus = ad_amount(allocation, ad, "RequestGPUs");
    allocation->walltime_s = either(ad_amount(allocation, ad, "AllowedExecuteDuration"),
                                    either(ad_amount(allocation, ad, "AllowedJobDuration"),
                                           ad_amount(allocation, ad, "MaxRuntime")));

    /* The slot is what the job holds, and may be more than it asked for. */
    ad = read_named_file("_CONDOR_MACHINE_AD", scratch);
    allocation->cores = either(ad_amount(allocation, ad, "Cpus"), allocation->cores);
    allocation->memory_bytes =
        either(MIB * ad_amount(allocation, ad, "Memory"), allocation->memory_bytes);
    const char *slot = attribute(allocation, ad, "Name");
    allocation->alias = slot && *slot && strchr(slot + 1, '@')
                            ? arena_strndup(&allocation->arena, slot, strcspn(slot + 1, "@") + 1)
                            : variable("_CONDOR_SLOT");
    return true;
}

/* The name ends in _SLOT, then perhaps @HOST, then perhaps .slice. */
static bool condor_owns(const struct allocation *allocation, const char *parent, const char *name)
{
    (void)parent;
    for (const char *at = name; allocation->alias && (at = strchr(at, '_')); at++) {
        const char *rest = after(at + 1, allocation->alias);
        if (rest && (!*rest || *rest == '@' || *rest == '.'))
            return true;
    }
    return false;
}

/* HTCondor's pilots run inside the jobs of others, and Slurm can imitate PBS's variables. */
static const struct batch_system batch_systems[] = {
    {"condor", read_condor, condor_owns}, {"slurm", read_slurm, slurm_owns},
    {"lsf", read_lsf, lsf_owns},          {"pbs", read_pbs, pbs_owns},
    {"sge", read_sge, sge_owns},
};

void allocation_read(struct allocation *allocation)
{
    *allocation = (struct allocation){0};
    allocation->nodes = allocation->cores = allocation->memory_bytes = allocation->gpus = ABSENT;
    allocation->walltime_s = allocation->start_time = ABSENT;
    gethostname(allocation->host, sizeof allocation->host - 1);

    struct buffer scratch = {0};
    for (size_t i = 0; i < COUNT_OF(batch_systems) && !allocation->system; i++)
        if (batch_systems[i].read(allocation, &scratch)) {
            allocation->system = &batch_systems[i];
            allocation->scheduler = batch_systems[i].name;
        }
    buffer_free(&scratch);
    if (allocation->node_list && strlen(allocation->node_list) > NODE_LIST_LIMIT)
        allocation->node_list = NULL;
}

bool allocation_owns_cgroup(const struct allocation *allocation, const char *parent,
                            const char *name)
{
    return allocation->system && allocation->system->owns_cgroup(allocation, parent, name);
}

void allocation_free(struct allocation *allocation)
{
    arena_free(&allocation->arena);
}
