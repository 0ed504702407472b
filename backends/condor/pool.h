/* What the files of the HTCondor backend share. Each reads its commands' output into the pool, and
 * describes it to the cluster once all have answered. */
#ifndef GLUEQ_BACKENDS_CONDOR_POOL_H
#define GLUEQ_BACKENDS_CONDOR_POOL_H

#include "backends/backend.h"
#include "backends/condor/rows.h"
#include "backends/condor/settings.h"

/* -af prints tabs and newlines raw. So a text that a job's owner can write passes this, which
 * gives "" for all but short plain text. */
#define CONDOR_TEXT(value) "regexps(\"^[ -~]{1,250}\\z\", " value ", \"\\0\")"

/* The schedd sets these from the job's proxy or token, and drops them if the owner does. */
#define CONDOR_PROXY_VO "x509UserProxyFirstFQAN ?: x509UserProxyVOName"
#define CONDOR_CREDENTIAL CONDOR_PROXY_VO " ?: AuthTokenIssuer"

/* Part of a daemon's configuration. */
struct condor_knobs {
    const char *daemon;
    const char *witness; /* a knob that every whole answer holds */

    struct intern_table names; /* in lower case */
    struct buffer *values;
    struct buffer *open; /* a value of several lines that has not ended */
};

/* As the collector last heard it, which may be minutes ago. */
struct condor_schedd {
    const char *name;
    int64_t max_running; /* or UNKNOWN */
    int64_t jobs, unmaterialized;
};

/* What jobs.c has counted. */
struct condor_tally {
    int64_t rows, factory_rows;
    int64_t live_rows; /* as the schedd's ad counts: in any universe */
    int64_t on_slots, unmaterialized;
    int64_t routed; /* by the CE */
    bool factories_are_local;
};

struct condor_pool {
    const struct query *query;
    const struct condor_settings *settings;
    struct cluster *cluster;
    struct arena arena;
    bool has_policy; /* false in a recording of an earlier release */

    /* knobs.c */
    struct condor_knobs schedd_knobs, ce_knobs, limit_knobs;
    struct intern_table site_attributes; /* in lower case */
    int64_t default_memory_mb, default_disk_kb;

    /* schedds.c */
    struct condor_rows schedd_rows;
    struct condor_schedd *schedds;
    size_t schedd_count;
    bool has_max_submitted;
    int64_t max_submitted;      /* UNKNOWN if it is an expression */
    struct condor_schedd asked; /* the schedd whose jobs are listed, or all as one */
    bool accepts_jobs, starts_jobs;

    /* jobs.c */
    struct condor_jobs *jobs;
    struct condor_tally tally;

    /* slots.c */
    struct condor_slots *slots;
    int64_t slot_count, usual_cpus;
    int64_t last_heard;   /* the collector's clock, by the newest ad of any kind */
    enum resource disk;   /* in MB */
    enum resource weight; /* what quotas count: cores, jobs, or RESOURCE_NONE for a formula */
    /* The most room that a slot which admits all jobs has had for several negotiation cycles. */
    struct resources unwanted;

    /* groups.c */
    struct intern_table queue_groups; /* in lower case */
    uint32_t *queue_sets;             /* of each of those */
    uint32_t ungrouped;               /* the queue set of all other jobs */
    struct buffer account;            /* the last that was named */

    /* negotiator.c */
    struct condor_negotiator *negotiator;
    int64_t cycle_s;

    /* concurrency.c */
    struct intern_table limit_names;
    struct condor_limit *limits;
};

struct matcher;

/* The time in which the negotiator has surely had its turn at a job or a slot. */
static inline int64_t condor_settle_s(const struct condor_pool *pool)
{
    return 2 * pool->cycle_s + 10;
}

/* knobs.c */
struct command condor_schedd_knobs_command(struct condor_pool *pool);
struct command condor_ce_knobs_command(struct condor_pool *pool);
struct command condor_limit_knobs_command(struct condor_pool *pool);
/* "" if it is not set. */
const char *condor_knob(const struct condor_knobs *knobs, const char *format, ...) PRINTF_LIKE(2);
/* The value of an expression, or `otherwise` unless that is a number of 0 or more. */
int64_t condor_number(const char *expression, int64_t otherwise);
/* Finds the default job, and what the site sets in every job. */
void condor_study_knobs(struct condor_pool *pool);
/* Whether a transform or a route sets this attribute of new jobs. */
bool condor_site_sets(const struct condor_pool *pool, const char *attribute);
bool condor_site_assigns_groups(const struct condor_pool *pool);
void condor_knobs_free(struct condor_knobs *knobs);

/* schedds.c */
struct command condor_schedds_command(struct condor_pool *pool);
struct command condor_max_submitted_command(struct condor_pool *pool);
/* Sets `asked`, and holds the list of jobs against it. May give COLLECT_ASK_AGAIN. */
int condor_verify_jobs(struct condor_pool *pool, struct error *err);
/* Adds the limits, submit requirements and routes of the schedd and the CE. */
void condor_describe_schedds(struct condor_pool *pool, struct matcher *matcher);

/* jobs.c */
#define CONDOR_JOB_COMMANDS 3
/* Drops the jobs that were read before, and sets has_policy. Gives the count of commands. */
size_t condor_job_commands(struct condor_pool *pool, struct command *commands);
/* With -global, condor_q exits 0 although a schedd did not answer. */
int condor_check_fetched(const struct command *commands, size_t count, struct error *err);
/* Counts a job and its copy once. */
void condor_pair_jobs(struct condor_pool *pool);
/* Gives the jobs their shapes, once slots and limits are known. */
void condor_describe_jobs(struct condor_pool *pool);
void condor_jobs_free(struct condor_jobs *jobs);

/* slots.c */
struct command condor_slots_command(struct condor_pool *pool);
void condor_describe_slots(struct condor_pool *pool, struct matcher *matcher);
void condor_slots_free(struct condor_slots *slots);

/* accounting.c */
past_jobs_reader condor_read_past_jobs;

/* groups.c */
#define CONDOR_NAME_LETTERS "-.0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz"
/* The number in `groups` of the nearest that an account is beneath, or NOT_FOUND. */
uint32_t condor_find_group(const struct intern_table *groups, const char *account);
/* Adds the cluster's queues: one, or one for each accounting group. */
int condor_add_queues(struct condor_pool *pool, struct error *err);
/* The queue set of an account. */
uint32_t condor_queue_set(const struct condor_pool *pool, const char *account);
/* The account of jobs with this AccountingGroup: "group.user@", which no group can be named. It
 * holds until the next call. */
const char *condor_account(struct condor_pool *pool, const char *submitter);
/* Puts an account beneath its groups, whose names are in lower case. */
void condor_add_parents(struct condor_pool *pool, const char *account);
/* Puts the owners' accounts beneath their groups. */
void condor_describe_accounts(struct condor_pool *pool);

/* negotiator.c */
struct condor_negotiator *condor_negotiator_new(void) NEVER_NULL;
struct command condor_daemons_command(struct condor_pool *pool);
struct command condor_priorities_command(struct condor_pool *pool);
/* Sets cycle_s. False if nothing is matched. */
bool condor_negotiates(struct condor_pool *pool, bool answered);
/* Adds quotas, ceilings, the other schedds' jobs and the order of all. False if the accountant's
 * records are missing. */
bool condor_describe_shares(struct condor_pool *pool, bool answered);
void condor_negotiator_free(struct condor_negotiator *negotiator);

/* concurrency.c. `list` is a ConcurrencyLimits, such as "cms, licence:2". */
void condor_note_limits(struct condor_pool *pool, const char *list, bool in_use);
void condor_describe_limits(struct condor_pool *pool);
/* Adds the limits to a job's needs. False if one that is reached could not be added. */
bool condor_need_limits(struct condor_pool *pool, const char *list, struct shape *shape);
/* Binds new jobs by the limits that the site gives them. The jobs have their shapes. */
void condor_limit_new_jobs(struct condor_pool *pool);

#endif
