/* What the files of the Slurm backend share. Commands answer in no fixed order, so each is first
 * read into `struct slurm`; when all have ended, the slurm_describe_*() fill the model from it. */
#ifndef GLUEQ_BACKENDS_SLURM_SLURM_H
#define GLUEQ_BACKENDS_SLURM_SLURM_H

#include "backends/backend.h"
#include "backends/slurm/values.h"
#include "base/number.h"
#include "base/text.h"

/* slurm.conf. All zero unless `known`. */
struct slurm_config {
    bool known;
    int64_t release; /* 2411 for 24.11 */
    const char *version, *cluster_name, *preempt_mode;
    int64_t slurm_uid, max_jobs, preempt_exempt_s;
    bool has_database, enforces_associations, enforces_qos, enforces_limits, budgets_are_safe;
    bool books_memory, books_sockets, books_nodes;
    struct slurm_memory default_memory, max_memory;
    bool has_gpus, lacks_gpus, has_licences, hides_sleeping_nodes;
    bool lacks_backfill, preempts_by_tier, preempts_by_qos, has_fair_tree;
    bool bills_the_most; /* of a job's weighed resources, in place of their sum */
    bool private_jobs, private_reservations;
};

struct slurm_partition {
    uint32_t queue;
    char **fields; /* as partitions.c names them */
    const char *qos, *preempt_mode;
    int64_t tier, grace_s;
    int64_t jobs_per_cpu;                   /* N of OverSubscribe=FORCE:N, else 1 */
    int64_t cpus_per_node, cpus_per_socket; /* the most; may be UNLIMITED */
    bool forces_sharing, whole_nodes, one_user_per_node;
    double billing_per_cpu; /* of a job that asks for nothing */
};

/* What a node's state and flags mean. Of several, the later counts. */
enum slurm_availability {
    NODES_OPEN,
    NODES_RESERVED, /* in part or in whole */
    NODES_BLOCKED,
    NODES_DRAINING,
    NODES_DOWN,
    NODES_UNKNOWN,
};

struct slurm_state {
    enum slurm_availability availability;
    bool completing;
};

struct slurm_node {
    uint32_t queues, index; /* the last in the cluster's nodes, or NOT_FOUND */
    struct slurm_state state;
    bool full;   /* by sinfo, which counts the system's cores as idle */
    bool hidden; /* only its partitions tell of it */
    /* These may be UNKNOWN: */
    int64_t cpus, allocated_cpus, memory_mb, allocated_memory_mb;
    /* From scontrol alone; else 0 and NULL: */
    int64_t system_cpus, system_memory_mb, sockets, threads;
    const char *platform, *reason, *owner, *gpus, *used_gpus;
    bool shows_gpus, has_label; /* the last, of multi-category security */
};

/* Where a job runs, or where backfill means to start it. */
struct slurm_place {
    uint32_t job;
    bool in_reservation;
    const char *nodes;
};

/* The limits of associations and QOS, by scontrol's names. The last eight are a QOS's for each user
 * or account. */
/* clang-format off */
#define SLURM_LIMITS(X) \
    X(GrpJobs) X(GrpSubmitJobs) X(GrpWall) X(GrpTRES) X(GrpTRESMins) X(GrpTRESRunMins) X(MaxJobs) \
    X(MaxSubmitJobs) X(MaxWallPJ) X(MaxTRESPJ) X(MaxTRESPN) X(MaxTRESMinsPJ) X(MinTRESPJ) \
    X(MaxJobsPU) X(MaxSubmitJobsPU) X(MaxTRESPU) X(MaxTRESRunMinsPU) X(MaxJobsPA) \
    X(MaxSubmitJobsPA) X(MaxTRESPA) X(MaxTRESRunMinsPA)
/* clang-format on */

enum slurm_limit_type {
    SLURM_LIMITS(SLURM_KEY_NUMBER) SLURM_LIMIT_TYPES
};

extern const char *const slurm_limit_names[SLURM_LIMIT_TYPES];

struct slurm_limit {
    enum slurm_limit_type type;
    const char *tres;   /* cpu, mem, gres/gpu...; "" for a limit on jobs or time */
    const char *holder; /* of a QOS's limit for each user or account: the one whose use this is */
    int64_t most, used; /* in Slurm's units: MB and minutes. `used` may be UNKNOWN */
    int64_t booked;     /* of GrpTRESMins: what the running jobs have yet to use */
};

struct slurm_limits {
    struct slurm_limit *items;
    size_t count;
};

/* An account's own has no user; one for all partitions has no partition. */
struct slurm_association {
    const char *account, *user, *partition, *parent;
    const char *qos; /* of a job that names none */
    int64_t uid;
    bool is_default;
    uint32_t first, next; /* of the same user and account; `next` may be NOT_FOUND */
    struct slurm_limits limits;
};

struct slurm_qos {
    const char *name, *flags, *preempts, *preempt_mode;
    int64_t grace_s;
    bool is_free;                     /* UsageFactor=0 */
    struct slurm_limits limits, uses; /* the last have holders */
};

struct slurm_jobs;
struct slurm_sinfo;
struct slurm_accounts;

struct slurm {
    const struct query *query;
    struct cluster *cluster;
    struct arena arena;
    struct slurm_config config;
    char **config_values;

    struct slurm_jobs *jobs;
    int64_t listed_jobs, live_jobs, occupied_cpus; /* sums over squeue's rows */
    struct slurm_place *places;
    size_t place_count;
    uint32_t *mixed_arrays; /* jobs whose tasks are in several states */
    size_t mixed_array_count;

    struct slurm_partition *partitions; /* none, if scontrol did not list them */
    size_t partition_count;
    struct intern_table node_names;
    struct slurm_node *nodes; /* by number in node_names */
    size_t node_mentions;     /* in all lists so far */
    struct intern_table state_texts;
    struct slurm_state *states; /* by number in state_texts */
    struct slurm_sinfo *sinfo;
    struct intern_table partition_lists;
    uint32_t *queue_sets; /* by number in partition_lists */

    char **reservations; /* scontrol's lines */
    size_t reservation_count;
    bool knows_reservations;
    struct slurm_accounts *accounts;
    struct slurm_association *associations;
    size_t association_count;
    struct intern_table qos_names;
    struct slurm_qos *qos; /* by number in qos_names */
    bool lacks_policy;
    bool refuses_commands; /* a wrapper does: that says nothing of the policy */
};

/* slurm.c */

/* The set of the queues in a list such as "short,long", or "grid,,grid," as it was typed. */
uint32_t slurm_queue_set(struct slurm *slurm, char *partitions);
uint32_t slurm_set_with(struct slurm *slurm, uint32_t set, uint32_t queue);
/* Makes the slots of the queues unknown, with a note for `check`; the first also gives a warning.
 * With "" for `why`, as for a command that a recording lacks, it does nothing. */
void slurm_cannot_read(struct slurm *slurm, uint32_t queues, const char *what, const char *why);

/* config.c */

struct command slurm_config_command(struct slurm *slurm);
/* Fills slurm->config, once the command has answered. */
void slurm_describe_config(struct slurm *slurm);

/* jobs.c */

/* What a job's Reason says. */
struct slurm_reason {
    uint16_t number; /* in the cluster's reasons */
    enum blocked_by blocked_by;
    bool lacks_nodes, is_dependency, is_begin_time;
    bool mixes_states; /* an array's, with the reasons of all its tasks: "Resources,JobHeldAdmin" */
    bool is_long;      /* a burst buffer's message, of any number of lines */
};

/* With `plain`, in a form of the first release, which tells nothing of policy. */
struct command slurm_jobs_command(struct slurm *slurm, bool plain);
bool slurm_jobs_are_plain(const struct slurm *slurm);
struct slurm_reason slurm_read_reason(struct cluster *cluster, const char *text);
/* Sets the job's reason and, if it is queued, its finer state and what holds it back. */
void slurm_apply_reason(struct job *job, const struct slurm_reason *reason, int64_t now);
/* What they ask for. It asks for the licences that they name. */
int slurm_describe_jobs(struct slurm *slurm, struct error *err);
void slurm_jobs_free(struct slurm_jobs *jobs);

/* arrays.c */

void slurm_name_tasks(struct cluster *cluster, size_t job, const char *array, const char *tasks);
/* Asks for the tasks of the mixed arrays, and gives each state its own record. */
int slurm_split_arrays(struct slurm *slurm, struct error *err);

/* partitions.c */

struct command slurm_partitions_command(struct slurm *slurm);
/* Lists a queue, with the words that scontrol and sinfo have for its state and times. */
int slurm_list_queue(struct slurm *slurm, uint32_t index, const char *state, const char *max_time,
                     const char *default_time, struct error *err);
/* With `lists_queues`, where sinfo has not. */
int slurm_describe_partitions(struct slurm *slurm, bool lists_queues, struct error *err);
/* A problem is NULL where the associations, or their QOS, are known. */
void slurm_describe_access(struct slurm *slurm, const char *accounts_problem,
                           const char *qos_problem);
/* Adds the nodes that a partition names and scontrol hides. */
int slurm_add_sleeping_nodes(struct slurm *slurm, struct error *err);

/* nodes.c */

struct command slurm_nodes_command(struct slurm *slurm);
void slurm_forget_nodes(struct slurm *slurm);
struct slurm_state slurm_read_state(const struct slurm *slurm, char *text);
/* The numbers of a host list's nodes, for the caller to free. New ones are added, in no queue. */
int slurm_list_nodes(struct slurm *slurm, const char *text, uint32_t **nodes, size_t *count,
                     struct error *err);
void slurm_describe_nodes(struct slurm *slurm);

/* sinfo.c */

struct command slurm_sinfo_command(struct slurm *slurm);
/* Puts sinfo's rows over the nodes. May ask again, in the form of 20.11. */
int slurm_apply_sinfo(struct slurm *slurm, struct error *err);
/* Where nodes' use had to be guessed, gives the queues the sums of their rows. */
void slurm_sum_sinfo(struct slurm *slurm);
void slurm_sinfo_free(struct slurm_sinfo *sinfo);

/* reservations.c and sharing.c: the rules of nodes */

struct command slurm_reservations_command(struct slurm *slurm);
int slurm_describe_reservations(struct slurm *slurm, struct error *err);
int slurm_describe_plans(struct slurm *slurm, struct error *err);
int slurm_describe_sharing(struct slurm *slurm, struct error *err);

/* accounts.c and limits.c */

enum {
    SLURM_ASSOCIATIONS,
    SLURM_DEFAULT_QOS,
    SLURM_QOS,
    SLURM_ACCOUNT_COMMANDS,
};

void slurm_accounts_commands(struct slurm *slurm, struct command commands[SLURM_ACCOUNT_COMMANDS]);
/* Registers the users, and adds the partitions' access rules and the limits. A problem is that of
 * the first command, or of the others; or NULL. */
void slurm_describe_accounts(struct slurm *slurm, const char *accounts_problem,
                             const char *qos_problem);
/* Without `amounts`, only the partitions that associations keep their users to. */
void slurm_describe_limits(struct slurm *slurm, bool amounts);
/* Whether PrivateData hides nothing from that user. */
bool slurm_is_operator(const struct slurm *slurm, int64_t uid);
/* Or NULL. */
const struct slurm_qos *slurm_find_qos(const struct slurm *slurm, const char *name);
void slurm_accounts_free(struct slurm *slurm);

/* reached.c */
void slurm_describe_reached(struct cluster *cluster);

/* accounting.c */
past_jobs_reader slurm_read_past_jobs;

/* priorities.c */

/* For `pending`. What the commands do not tell stays unknown. */
int slurm_add_priorities(struct slurm *slurm, struct error *err);

#endif
