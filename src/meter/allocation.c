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
#define NODE_LIST_LIMIT 1000          /* every sample repeats it */
#define FIRST_SPECIAL_STEP 0xfffffff0 /* of a batch script, or the shell of salloc */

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

static double rank_in(const char *name)
{
    int64_t rank;
    return variable(name) && parse_count(variable(name), UINT32_MAX, &rank) ? (double)rank : ABSENT;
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

bool allocation_is_host(const struct allocation *allocation, const char *name)
{
    size_t length = strcspn(name, ".");
    return length == strcspn(allocation->host, ".") &&
           strncasecmp(name, allocation->host, length) == 0;
}

enum host_format {
    HOST_A_LINE,
    HOST_AND_SLOTS_A_LINE,
    HOST_AND_SLOTS_PAIRS
};

/* Notes the job's nodes, and returns its slots on this one. `total` may be NULL. */
static double read_hosts(struct allocation *allocation, char *text, enum host_format format,
                         double *total)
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
            here += allocation_is_host(allocation, host) ? slots : 0;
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
    if (total)
        *total = everywhere > 0 ? everywhere : ABSENT;
    intern_free(&hosts);
    buffer_free(&list);
    return slots > 0 ? slots : ABSENT;
}

static const char *join_id(struct allocation *allocation, const char *open, const char *close)
{
    if (!allocation->array_index)
        return allocation->number;
    char *id = xasprintf("%s%s%s%s", allocation->number, open, allocation->array_index, close);
    const char *kept = arena_strdup(&allocation->arena, id);
    free(id);
    return kept;
}

/* A node's count in a list such as 4(x2),3. With no `node`, the count that all have. */
static double count_on_node(const char *list, double node)
{
    double first = 0;
    for (int64_t count, repeats; list && scan_count(&list, &count); list++) {
        const char *times = after(list, "(x");
        if (times && scan_count(&times, &repeats) && *times == ')')
            list = times + 1;
        else
            repeats = 1;
        bool is_only_one = first == 0 && !*list;
        first += (double)repeats;
        if (node < first || is_only_one)
            return count > 0 ? (double)count : ABSENT;
        if (*list != ',')
            break;
    }
    return ABSENT;
}

/* A batch script has SLURM_PROCID too, but no step. */
static void read_slurm_task(struct allocation *allocation)
{
    if (!(rank_in("SLURM_STEP_ID") < FIRST_SPECIAL_STEP) || !is_known(rank_in("SLURM_PROCID")))
        return;
    struct task *task = &allocation->task;
    task->step = variable("SLURM_STEP_ID");
    task->rank = rank_in("SLURM_PROCID");
    task->count = either(count_in("SLURM_STEP_NUM_TASKS"), count_in("SLURM_NTASKS"));
    task->rank_here = rank_in("SLURM_LOCALID");
    task->count_here =
        count_on_node(variable("SLURM_STEP_TASKS_PER_NODE"), rank_in("SLURM_NODEID"));
    if (!is_known(task->count_here) && !(allocation->nodes > 1))
        task->count_here = task->count;
    task->cores =
        either(count_in("SLURM_CPUS_PER_TASK"), allocation->node.cores / task->count_here);
    if (!variable("SLURM_MEM_PER_NODE"))
        task->memory_bytes = MIB * count_in("SLURM_MEM_PER_CPU") * task->cores;
    /* In a step, SLURM_CPUS_ON_NODE is the step's. */
    allocation->node.cores =
        either(count_on_node(variable("SLURM_JOB_CPUS_PER_NODE"), ABSENT), allocation->node.cores);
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
    allocation->node.cores = count_in("SLURM_CPUS_ON_NODE");
    allocation->node_name = variable("SLURMD_NODENAME");
    allocation->tasks = count_in("SLURM_NTASKS");
    read_slurm_task(allocation);
    allocation->gpus_are_shared = is_known(count_in("SLURM_SHARDS_ON_NODE"));
    allocation->node.gpus = count_in("SLURM_GPUS_ON_NODE");
    allocation->node.memory_bytes =
        MIB * either(count_in("SLURM_MEM_PER_NODE"),
                     either(count_in("SLURM_MEM_PER_CPU") * allocation->node.cores,
                            count_in("SLURM_MEM_PER_GPU") * allocation->node.gpus));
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
    const char *index = after(id + length, "[");
    if (index)
        allocation->array_index = arena_strndup(&allocation->arena, index, strspn(index, DIGITS));
    allocation->queue = variable("PBS_QUEUE");
    allocation->nodes = count_in("PBS_NUM_NODES");
    allocation->is_torque = variable("PBS_NUM_PPN") || after(variable("PBS_VERSION"), "TORQUE");

    /* The node file has a line for each core in Torque, but for each MPI rank in PBS Pro. There
     * NCPUS may be the threads of one rank or the cores of them all, and only qstat knows which. */
    double lines, threads = count_in("NCPUS");
    double here =
        read_hosts(allocation, read_named_file("PBS_NODEFILE", scratch), HOST_A_LINE, &lines);
    if (allocation->is_torque || !(here > 1 && threads > 1))
        allocation->node.cores = either(larger(here, threads), count_in("PBS_NUM_PPN"));
    if (!allocation->is_torque && is_known(threads))
        allocation->tasks = lines;
    allocation->walltime_s = count_in("PBS_WALLTIME");
    if (!(allocation->nodes > 1)) { /* some sites export the totals of the whole job */
        allocation->node.cores = either(count_in("PBS_NCPUS"), allocation->node.cores);
        allocation->node.gpus = count_in("PBS_NGPUS");
        allocation->node.memory_bytes = count_in("PBS_VMEM");
    }
    return true;
}

/* NUMBER.INDEX; any index will do for a job that is no array. */
static bool is_number_and_index(const struct allocation *allocation, const char *name)
{
    const char *index = after(after(name, allocation->number), ".");
    return is_digits(index) &&
           (!allocation->array_index || text_equal(index, allocation->array_index));
}

static bool pbs_owns(const struct allocation *allocation, const char *parent, const char *name)
{
    if (!text_equal(parent, "jobs"))
        return text_equal(name, allocation->job_id);
    /* cgroup v2: the server's name is left out. */
    return text_equal(name, allocation->job_id) || is_number_and_index(allocation, name) ||
           (!allocation->array_index && text_equal(name, allocation->number));
}

static bool read_lsf(struct allocation *allocation, struct buffer *scratch)
{
    if (!variable("LSB_JOBID"))
        return false;
    allocation->number = variable("LSB_JOBID");
    allocation->array_index = is_known(count_in("LSB_JOBINDEX")) ? variable("LSB_JOBINDEX") : NULL;
    allocation->job_id = join_id(allocation, "[", "]");
    allocation->queue = variable("LSB_QUEUE");

    buffer_truncate(scratch, 0);
    if (variable("LSB_MCPU_HOSTS"))
        buffer_add_text(scratch, variable("LSB_MCPU_HOSTS"));
    allocation->node.cores =
        read_hosts(allocation, buffer_text(scratch), HOST_AND_SLOTS_PAIRS, NULL);
    if (!(allocation->nodes > 1))
        allocation->node.cores = either(allocation->node.cores, count_in("LSB_DJOB_NUMPROC"));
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
    allocation->array_index = is_digits(variable("SGE_TASK_ID")) ? variable("SGE_TASK_ID") : NULL;
    allocation->job_id = join_id(allocation, ".", "");
    allocation->queue = variable("QUEUE");
    allocation->parallel_environment = variable("PE");
    allocation->nodes = count_in("NHOSTS");
    allocation->node.cores = read_hosts(allocation, read_named_file("PE_HOSTFILE", scratch),
                                        HOST_AND_SLOTS_A_LINE, NULL);
    if (!(allocation->nodes > 1))
        allocation->node.cores = either(allocation->node.cores, count_in("NSLOTS"));
    return true;
}

static bool sge_owns(const struct allocation *allocation, const char *parent, const char *name)
{
    (void)parent;
    return is_number_and_index(allocation, name);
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

/* A site shares a card among slots by listing it several times. */
static bool lists_one_twice(const char *list)
{
    struct intern_table names = {0};
    size_t count = 0;
    char *copy = xstrdup(list ? list : ""), *words = copy;
    for (const char *word; (word = text_next_word(&words, ", ")); count++)
        intern_add(&names, word);
    bool twice = names.count < count;
    intern_free(&names);
    free(copy);
    return twice;
}

/* A job's directory is EXECUTE/dir_N. For a payload whose EXECUTE lies in its pilot's directory,
 * returns that as it would stand in the name of a cgroup. */
static const char *find_nested_directory(struct allocation *allocation)
{
    const char *path = variable("_CONDOR_SCRATCH_DIR");
    const char *first = path ? strstr(path, "/dir_") : NULL, *last = first;
    for (const char *next; last && (next = strstr(last + 1, "/dir_"));)
        last = next;
    if (last == first)
        return NULL;
    char *name = arena_strndup(&allocation->arena, first, (size_t)(last - first));
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    return name;
}

static bool read_condor(struct allocation *allocation, struct buffer *scratch)
{
    if (!variable("_CONDOR_JOB_AD") && !variable("_CONDOR_SLOT"))
        return false;
    const char *ad = read_named_file("_CONDOR_JOB_AD", scratch);
    allocation->number = attribute(allocation, ad, "ClusterId");
    allocation->array_index = attribute(allocation, ad, "ProcId");
    allocation->job_id = allocation->number ? join_id(allocation, ".", "") : NULL;
    allocation->queue = "condor";
    allocation->nodes = either(ad_amount(allocation, ad, "MaxHosts"), 1);
    allocation->node.cores = ad_amount(allocation, ad, "RequestCpus");
    allocation->node.memory_bytes = MIB * ad_amount(allocation, ad, "RequestMemory");
    allocation->node.gpus = ad_amount(allocation, ad, "RequestGPUs");
    static const char *const durations[] = {"AllowedExecuteDuration", "AllowedJobDuration",
                                            "MaxRuntime"};
    for (size_t i = 0; i < COUNT_OF(durations) && !allocation->walltime_attribute; i++)
        if (is_known(allocation->walltime_s = ad_amount(allocation, ad, durations[i])))
            allocation->walltime_attribute = durations[i];

    /* The slot is what the job holds, and may be more than it asked for. */
    ad = read_named_file("_CONDOR_MACHINE_AD", scratch);
    allocation->node.cores = either(ad_amount(allocation, ad, "Cpus"), allocation->node.cores);
    allocation->node.memory_bytes =
        either(MIB * ad_amount(allocation, ad, "Memory"), allocation->node.memory_bytes);
    allocation->gpus_are_shared = allocation->node.gpus < 1 ||
                                  ad_amount(allocation, ad, "GPUs") < 1 ||
                                  lists_one_twice(attribute(allocation, ad, "DetectedGPUs"));
    allocation->slot_name = attribute(allocation, ad, "Name");
    allocation->alias = variable("_CONDOR_SLOT");
    allocation->nested_directory = find_nested_directory(allocation);
    return true;
}

/* The name is EXECUTE, then _SLOT@HOST, then perhaps .slice. The slots of a pilot's own HTCondor
 * are numbered like the site's, and called SLOT@PILOT@HOST. */
static bool condor_owns(const struct allocation *allocation, const char *parent, const char *name)
{
    (void)parent;
    if (allocation->nested_directory && !strstr(name, allocation->nested_directory))
        return false;
    const char *whole = allocation->slot_name;
    bool has_whole = whole && strchr(whole, '@');
    bool is_pilots = has_whole && strchr(whole, '@') != strrchr(whole, '@');
    for (const char *at = name; (at = strchr(at, '_')); at++) {
        const char *rest = has_whole ? after(at + 1, whole) : NULL;
        if (!rest && !is_pilots && allocation->alias)
            rest = after(at + 1, allocation->alias);
        if (rest && (!*rest || text_equal(rest, ".slice") || text_equal(rest, ".scope") ||
                     (*rest == '@' && !has_whole)))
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

/* The variables of each mpirun. Those of srun come before the last rows, which it sets too. */
static const struct {
    const char *rank, *count, *rank_here, *count_here;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK",
     "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"PMIX_RANK", "PMIX_SIZE", "PMIX_LOCAL_RANK", "PMIX_LOCAL_SIZE"},
};

/* mpirun may use srun to start one helper on each node, and its tasks inherit that step. */
static void read_mpi_task(struct allocation *allocation)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        struct task task = {rank_in(launchers[i].rank),
                            count_in(launchers[i].count),
                            rank_in(launchers[i].rank_here),
                            count_in(launchers[i].count_here),
                            .cores = ABSENT,
                            .memory_bytes = ABSENT};
        if (!is_known(task.rank) || (variable("SLURM_STEP_ID") && !is_known(task.count_here)))
            continue;
        if (!is_known(task.count_here) && allocation->nodes == 1)
            task.count_here = task.count;
        if (allocation->task.step) /* SLURM_NTASKS is that of the helpers */
            allocation->tasks = ABSENT;
        allocation->task = task;
        allocation->node_name = NULL; /* some send the first node's environment to all */
        return;
    }
}

void allocation_read(struct allocation *allocation)
{
    *allocation = (struct allocation){0};
    allocation->task = (struct task){ABSENT, ABSENT, ABSENT, ABSENT, NULL, ABSENT, ABSENT};
    allocation->node = allocation->own = (struct booked){ABSENT, ABSENT, ABSENT};
    allocation->nodes = allocation->tasks = allocation->walltime_s = allocation->start_time =
        ABSENT;
    gethostname(allocation->host, sizeof allocation->host - 1);

    struct buffer scratch = {0};
    for (size_t i = 0; i < COUNT_OF(batch_systems) && !allocation->system; i++)
        if (batch_systems[i].read(allocation, &scratch)) {
            allocation->system = &batch_systems[i];
            allocation->scheduler = batch_systems[i].name;
        }
    buffer_free(&scratch);
    read_mpi_task(allocation);
    /* NVIDIA's MPS divides a card among jobs, under any scheduler. */
    allocation->gpus_are_shared |= variable("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE") ||
                                   variable("CUDA_MPS_PINNED_DEVICE_MEM_LIMIT");
    if (allocation->node_list && strlen(allocation->node_list) > NODE_LIST_LIMIT)
        allocation->node_list = NULL;
}

bool allocation_owns_cgroup(const struct allocation *allocation, const char *parent,
                            const char *name)
{
    return allocation->system && allocation->system->owns_cgroup(allocation, parent, name);
}

bool task_owns_cgroup(const struct task *task, const char *name)
{
    const char *step = after(name, "step_");
    return task->step && (is_digits(after(name, "task_")) ||
                          (task->count_here == 1 && step && text_equal(step, task->step)));
}

void allocation_free(struct allocation *allocation)
{
    arena_free(&allocation->arena);
}
