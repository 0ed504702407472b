/* What one query learns of an LSF cluster beyond the model, and the readers that fill it in.
 * They run in three rounds: the queues, then jobs and hosts, then the policy. */
#ifndef GLUEQ_BACKENDS_LSF_SITE_H
#define GLUEQ_BACKENDS_LSF_SITE_H

#include "backends/backend.h"
#include "backends/lsf/tables.h"

/* Where LSF keeps the jobs of a queue or host that was removed. */
#define LSF_LOST_AND_FOUND "lost_and_found"

/* Of a command for policy. */
enum lsf_outcome {
    LSF_NOT_ASKED, /* it is not needed, or a recording lacks it */
    LSF_READ,
    LSF_FAILED,
};

/* A load index or resource by its number in `indices`, with an amount. Sizes are in MB. */
struct lsf_amount {
    double value;
    uint32_t index;
    bool per_task;
};

#define LSF_MEMORY 0 /* the first two indices */
#define LSF_GPUS 1
#define LSF_INDEX_LIMIT 48

/* A resource requirement, as of RES_REQ or bsub -R. */
struct lsf_requirement {
    const char *select; /* with select[ and ]; NULL if any host will do */
    struct lsf_amount *usage;
    size_t usage_count;
    bool has_span;
    int64_t slots_per_host; /* by span[]: UNLIMITED for one host, and 0 for any number */
    bool unjudged;          /* it has alternatives, or is compound */
};

/* Of a queue's jobs, by bqueues -w. */
struct lsf_totals {
    int64_t slots, started_slots;
    int64_t pending_jobs; /* 0 where there is no such column */
};

struct lsf_queue {
    uint32_t alone; /* the queue set that holds just this queue */
    bool in_table;
    struct lsf_totals totals;
    int64_t host_slots;   /* JL/H, or UNLIMITED */
    double slots_per_cpu; /* JL/P, or NAN */
    /* Lines of bqueues -l, or NULL: */
    const char *hosts, *users, *run_window;
    bool has_unknown_hosts, ignores_deadline;
    int64_t most_memory_mb; /* MEMLIMIT */
    struct lsf_requirement requirement;
    struct lsf_amount *thresholds; /* loadSched */
    size_t threshold_count;
    struct lsf_share {
        const char *name; /* a user or group */
        double priority;
    } * shares;
    size_t share_count;
    bool has_fair_share;
};

struct lsf_host {
    struct node node; /* until it is placed */
    uint32_t index;   /* in the cluster's nodes, or NOT_FOUND if it has no slots */
    int64_t used_slots;
    int64_t user_slots; /* JL/U, or UNLIMITED */
};

/* Slots that one job holds on one host. */
struct lsf_use {
    uint32_t host; /* number in used_hosts */
    uint32_t queue, owner, slots;
    bool suspended_by_system;
};

/* One job or array element, as printed. */
struct lsf_job {
    int64_t id, index; /* the index of a plain job is 0 */
    const char *status, *queue, *user;
    const char *reason;      /* why it is pending, or "" */
    char *hosts;             /* as in 2*a:b or <2*a> <b>; or NULL */
    const char *requirement; /* or NULL */
    bool exclusive, names_hosts;
    int64_t slots, most_slots;
    int64_t submitted, started, not_before, run_limit_s; /* or UNKNOWN */
};

enum lsf_job_form {
    LSF_FULL_ROWS, /* bjobs -o with each job's hosts and requirement */
    LSF_ROWS,      /* without them */
    LSF_RECORDS,   /* bjobs -UF */
};

/* One answer of bjobs. Starts zeroed. */
struct lsf_listing {
    enum lsf_job_form form;
    bool has_header;    /* of rows; or a first record */
    bool said_none;     /* "No unfinished job found" came on stdout */
    uint64_t digest;    /* of the jobs' ids and states */
    int64_t unstarted;  /* jobs */
    int64_t most_slots; /* as bqueues counts: the upper end of a pending job's range */
    struct intern_table arrays;
    struct intern_table requests; /* each job's `shape` is a number here, until lsf_shape_jobs() */
    struct buffer request;
    struct lsf_requirement *requirements; /* of each request */
    struct intern_table used_hosts;
    struct lsf_use *uses;
    size_t use_count;

    /* Of records: */
    struct lsf_record *record;
    bool ambiguous;      /* a job's name or command reads like the rest of its record */
    size_t damaged_line; /* the first at which a record seems to start and does not; or 0 */
    uint32_t *broken;    /* jobs whose records have a line break in their owner's text */
    size_t broken_count;
};

struct lsf_site {
    const struct query *query;
    struct cluster *cluster;
    struct arena arena;
    bool is_lava;
    struct tm today;             /* in the zone in which the commands print */
    struct intern_table indices; /* those that jobs or queues depend on */

    struct lsf_queue *queues; /* of the cluster's first queues: those that bqueues lists */
    size_t queue_count;
    struct lsf_listing listing;
    struct lsf_wait {
        bool is_set;
        uint8_t state, blocked_by;
    } waits[256]; /* what the cluster's first reasons make of a pending job */
    struct intern_table host_names, group_names;
    struct lsf_host *hosts;
    const char **group_members;               /* of each host group: its words */
    enum resource resources[LSF_INDEX_LIMIT]; /* of each index, or RESOURCE_NONE */

    enum lsf_outcome zone;
    int64_t zone_offset_s; /* east of UTC, of the machine on which the query ran */

    struct command *questions; /* for the policy */
    struct lsf_question {
        const char *none; /* the words by which a failing command says that there is nothing */
        enum lsf_outcome *outcome;
    } * asked;
    size_t question_count;
};

static inline uint32_t lsf_queue_of(const struct cluster *cluster, const struct job *job)
{
    return cluster->queue_sets[job->queues].members[0];
}

/* lsf.c */

void lsf_open_site(struct lsf_site *site, const struct query *query, struct cluster *cluster);
void lsf_close_site(struct lsf_site *site);
/* Adds a command to the round for policy, unless a recording lacks it. `none` may be NULL. */
void lsf_ask(struct lsf_site *site, struct command command, const char *none,
             enum lsf_outcome *outcome);
/* Makes the slots of the jobs that need the resource unknown. `queues` may be ALL_QUEUES. */
void lsf_add_unknown_limit(struct lsf_site *site, uint32_t queues, enum resource resource,
                           const char *source);

/* accounting.c */

past_jobs_reader lsf_read_past_jobs;

/* queues.c */

struct command lsf_queue_table_command(struct lsf_site *site);
struct command lsf_queue_details_command(struct lsf_site *site);
/* Asks for the table again, and keeps the lower of each queue's totals. */
struct command lsf_queue_recount_command(struct lsf_site *site, bool *changed);
/* Fails unless both commands told of the same queues. */
int lsf_check_queues(const struct lsf_site *site, struct error *err);

/* windows.c */

void lsf_ask_time_zone(struct lsf_site *site);
void lsf_add_run_windows(struct lsf_site *site);

/* jobs.c and job_records.c */

/* Starts the list anew. The exit status, and an answer without a header, are left to the caller. */
struct command lsf_jobs_command(struct lsf_site *site, enum lsf_job_form form);
const char *const *lsf_jobs_argv(enum lsf_job_form form);
int lsf_add_job(struct lsf_site *site, const struct lsf_job *printed, struct error *err);
/* Counts slots on hosts, given as in struct lsf_job. */
void lsf_add_uses(struct lsf_site *site, char *hosts, struct lsf_use use);
/* Reads the jobs' requirements, so that their resources are asked for. */
void lsf_parse_requests(struct lsf_site *site);
/* Gives jobs their shapes and limits, once the queues have theirs. */
void lsf_shape_jobs(struct lsf_site *site);
void lsf_free_listing(struct lsf_listing *listing);
/* 1440.0 or 3.0/HOST in minutes; 00:10:00 with LSB_HMS_TIME_FORMAT. Changes the text. */
bool lsf_parse_run_limit(char *field, int64_t *seconds);
/* Reads 12 or 12[3], and moves past it. */
bool lsf_scan_job_id(const char **cursor, struct lsf_job *job);
/* Reads a time that has passed, and moves past it. UNKNOWN if there is none. */
int64_t lsf_scan_past_time(const struct lsf_site *site, const char **cursor);
/* A time that was planned at `submitted`, and may have passed. UNKNOWN if there is none. */
int64_t lsf_planned_time(const struct lsf_site *site, const char *text, int64_t submitted);
/* Whether the text is bjobs's way to say that there is nothing to list. */
bool lsf_says_no_jobs(const char *text);

line_handler lsf_read_record_line;
int lsf_end_records(void *context, struct error *err);
void lsf_free_record(struct lsf_record *record);

/* hosts.c */

/* Both leave the exit status to the caller. Without -X, IBM LSF shows a condensed group as one
 * host; other dialects refuse that option. */
struct command lsf_hosts_command(struct lsf_site *site, bool uncondensed);
struct command lsf_groups_command(struct lsf_site *site);
/* Tells "no host group", which is an error to bmgroup, from no answer. */
int lsf_check_groups(const struct command *command, struct error *err);
/* Adds each host to the cluster once, in its queues. An unknown host is a failure. */
int lsf_place_hosts(struct lsf_site *site, struct error *err);
/* The index of the node of that name, or NOT_FOUND. */
uint32_t lsf_node_named(const struct lsf_site *site, const char *name);
/* Lets a node give some jobs at most so much now, if that is less than it has. */
void lsf_cap_node(struct lsf_site *site, uint32_t index, struct node_rule rule);

/* requirements.c */

/* The number of a load index or resource; NOT_FOUND if it is new and `add` is not set. */
uint32_t lsf_index(struct lsf_site *site, const char *name, bool add);
struct lsf_requirement lsf_parse_requirement(struct lsf_site *site, const char *text);
/* Whether a job's condition names something that its queue's does not. Either may be NULL. */
bool lsf_selects_more(const char *select, const char *of_queue);
/* Whether a condition names a load index, so that a host may meet it later. */
bool lsf_selects_by_load(const char *select);
/* What a job of so many slots needs. Its own requirement, which may be NULL, overrides parts of the
 * queue's. */
struct shape lsf_shape(const struct lsf_site *site, const struct lsf_requirement *of_queue,
                       const struct lsf_requirement *own, int64_t slots);

enum lsf_trend {
    LSF_RISES, /* with the load on a host */
    LSF_FALLS,
    LSF_OWN_INDEX, /* the site's: it may do either */
};

enum lsf_trend lsf_trend_of(const char *name);

/* resources.c and users.c: each first adds its commands, and after the round gives the answers to
 * the cluster. */

struct lsf_resources *lsf_ask_resources(struct lsf_site *site);
void lsf_describe_resources(struct lsf_resources *resources);
void lsf_free_resources(struct lsf_resources *resources);

struct lsf_users *lsf_ask_users(struct lsf_site *site);
void lsf_describe_users(struct lsf_users *users);
void lsf_free_users(struct lsf_users *users);

#endif
