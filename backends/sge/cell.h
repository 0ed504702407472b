/* What the backend knows of the cell while it reads it, and the steps that sge.c takes in turn. */
#ifndef GLUEQ_BACKENDS_SGE_CELL_H
#define GLUEQ_BACKENDS_SGE_CELL_H

#include "backends/backend.h"
#include "backends/sge/qconf.h"

/* From the least usable to the most. */
enum sge_condition {
    SGE_UNREACHABLE,
    SGE_FAULTY, /* closed, but not by an administrator */
    SGE_DISABLED,
    SGE_OVERLOADED, /* open, but takes no job until its load falls */
    SGE_OPEN,
};

/* The first of the cell's complexes, whether or not qconf shows them. */
enum sge_builtin {
    SGE_SLOTS,
    SGE_H_RT,
    SGE_S_RT,
    SGE_H_CPU,
    SGE_S_CPU,
    SGE_BUILTIN_COUNT,
};

/* The part of one queue on one host. */
struct sge_instance {
    uint32_t queue, host;
    uint32_t next; /* on the same host, or NOT_FOUND */
    enum sge_condition condition;
    const char *reason; /* for its condition, or "" */
    bool batch, parallel;
    int64_t slots, used;
    int64_t granted;                     /* to advance reservations that have begun */
    int64_t reserved;                    /* the idle ones of those */
    uint32_t reserved_for;               /* the request of such a reservation, or NOT_FOUND */
    int64_t reserved_until;              /* or UNKNOWN */
    int64_t limits_s[SGE_BUILTIN_COUNT]; /* from SGE_H_RT on; UNKNOWN if not shown */
    bool held;                           /* by an exclusive job */
    uint32_t admitted;                   /* an owner set, by its own and its host's lists */
};

/* Numbered like the cluster's nodes. */
struct sge_host {
    uint32_t first_instance;
    int64_t cpus, memory_mb; /* UNKNOWN if it has never reported */
    const char *arch;
    bool held;
};

/* Where a resource can be defined. A job needs room at each. */
enum sge_level {
    SGE_GLOBAL,
    SGE_ON_HOST,
    SGE_IN_QUEUE,
    SGE_LEVEL_COUNT,
};

/* Of a consumable at one place, in bytes, seconds or units. */
struct sge_supply {
    bool exists;
    double size, left;
};

/* A resource, as qconf -sc defines it. */
struct sge_complex {
    const char *name, *relation;
    enum sge_type {
        SGE_NUMBER,
        SGE_BYTES,
        SGE_TEXT,
        SGE_TEXT_ANY_CASE,
        SGE_HOST_NAME,
    } type;
    enum sge_use {
        SGE_FIXED,
        SGE_PER_SLOT,
        SGE_PER_JOB,
        SGE_EXCLUSIVE,
    } use;
    bool forced;            /* a job that does not ask for it stays off what has it */
    double default_amount;  /* of a consumable */
    enum resource resource; /* in the model, or RESOURCE_NONE */
    struct sge_supply *supplies[SGE_LEVEL_COUNT]; /* one, by host, and by instance; or NULL */
};

/* One thing that a job asks for. */
struct sge_term {
    enum sge_term_kind {
        SGE_ASKS_QUEUE = 'q', /* QUEUE, QUEUE@HOST or QUEUE@@GROUP */
        SGE_ASKS_RESOURCE = 'l',
        SGE_ASKS_PE = 'p',
        SGE_HAS_PE = 'g',
    } kind;
    const char *value;
    uint32_t complex; /* or NOT_FOUND */
    double amount;    /* NAN unless the value is a number */
};

/* All that a job asks for. Jobs mostly ask alike, so each distinct request is judged once. */
struct sge_request {
    uint32_t *terms;
    size_t count;
};

/* What a running job holds of one instance. */
struct sge_share {
    struct job job; /* its cores are this share's */
    uint32_t instance, request;
    bool first; /* of its job */
};

/* Slots that an advance reservation takes later. */
struct sge_grant {
    uint32_t instance, request;
    int64_t slots, from, until;
};

/* A stretch of time in which a calendar closes its queues. */
struct sge_closings {
    struct sge_closing {
        int64_t from, until; /* the last may have no known end */
    } * items;
    size_t count;
};

struct sge_cell {
    const struct query *query;
    struct cluster *cluster;
    struct arena arena;
    struct sge_objects config[SGE_KIND_COUNT];
    bool in_doubt;        /* some policy could not be read or judged */
    struct buffer unread; /* in words, for one warning */
    struct error first_problem;

    struct intern_table complex_names; /* they number `complexes` */
    struct sge_complex *complexes;
    struct intern_table term_keys, request_keys; /* they number `terms` and `requests` */
    struct sge_term *terms;
    struct sge_request *requests;
    struct buffer key, next_request;
    uint32_t default_request;
    const char *default_project;
    int64_t default_duration_s, duration_margin_s, max_reservations;

    struct intern_table host_names; /* in lower case; they number `hosts` */
    struct sge_host *hosts;
    struct sge_instance *instances;
    size_t instance_count;
    struct sge_reading { /* a consumable, as the listing shows it for an instance */
        uint32_t instance, complex;
        enum sge_level level;
        bool is_load;
        double value, precision;
    } * readings;
    size_t reading_count;

    struct sge_share *shares;
    size_t share_count;
    size_t placed_count;        /* the cluster's first jobs are those that have shares */
    uint32_t *requests_of_jobs; /* by index in the cluster's jobs */

    struct intern_table group_names; /* with their @; they number `groups` */
    struct sge_group {
        uint32_t *hosts; /* its members that have an instance */
        size_t host_count;
        bool has_members; /* with or without one */
    } * groups;
    struct intern_table setting_keys; /* they number `settings` */
    const char ***settings;
    struct sge_grant *grants;
    size_t grant_count;
    struct sge_closings *calendars; /* numbered as config[SGE_CALENDARS].names; or NULL */
    struct sge_matcher *matcher;
};

/* A loop over a host's instances. */
#define FOR_INSTANCES(instance, cell, host)                                                        \
    for (struct sge_instance * (instance) =                                                        \
             sge_instance_at(cell, (cell)->hosts[host].first_instance);                            \
         (instance); (instance) = sge_instance_at(cell, (instance)->next))

static inline struct sge_instance *sge_instance_at(const struct sge_cell *cell, uint32_t index)
{
    return index == NOT_FOUND ? NULL : &cell->instances[index];
}

static inline bool sge_is_open(enum sge_condition condition)
{
    return condition >= SGE_OVERLOADED;
}

static inline const char *sge_host_name(const struct sge_cell *cell, uint32_t host)
{
    return cell->host_names.items[host].text;
}

static inline bool sge_knows(const struct sge_cell *cell, enum sge_kind kind)
{
    return cell->config[kind].answer == SGE_READ;
}

static inline uint32_t sge_queue_alone(const struct sge_cell *cell, uint32_t queue)
{
    return cluster_queue_set(cell->cluster, &queue, 1);
}

/* When a job must end, to be clear of something that begins at that time. */
static inline int64_t sge_before(const struct sge_cell *cell, int64_t time)
{
    return time - cell->duration_margin_s;
}

/* config.c */

/* Asks side by side. The list ends in SGE_KIND_COUNT. A failure is noted. */
int sge_ask(struct sge_cell *cell, const enum sge_kind *kinds, struct error *err);
#define SGE_ASK(cell, err, ...) sge_ask(cell, (enum sge_kind[]){__VA_ARGS__, SGE_KIND_COUNT}, err)
/* All that is asked for once the listing is read. May give COLLECT_ASK_AGAIN. */
int sge_read_config(struct sge_cell *cell, const struct intern_table *queue_names,
                    struct error *err);
/* Says that a command for policy has failed. */
void sge_note_unread(struct sge_cell *cell, const char *what, const struct error *problem);
/* Makes unknown how many jobs start in a set of queues, or in ALL_QUEUES. */
void sge_doubt(struct sge_cell *cell, uint32_t queues);
/* A key of the queues' definitions, as each instance has it. */
const char *const *sge_settings(struct sge_cell *cell, const char *key);

/* defaults.c */

/* Fails if an sge_qstat file, the cell's or this account's, would change the listing. */
int sge_check_qstat_defaults(const struct config *config, struct error *err);
/* Sets default_request and default_project. */
int sge_read_default_request(struct sge_cell *cell, struct error *err);

/* resources.c */

void sge_define_complexes(struct sge_cell *cell);
/* By name or shortcut; or NOT_FOUND. */
uint32_t sge_find_complex(const struct sge_cell *cell, const char *name);
/* Adds to the request that sge_end_request() ends and numbers. `name` is a resource's, or "". */
void sge_add_term(struct sge_cell *cell, enum sge_term_kind kind, const char *name,
                  const char *value);
uint32_t sge_end_request(struct sge_cell *cell);
/* The request's last such term, or NULL. `complex` is NOT_FOUND unless it is about a resource. */
const struct sge_term *sge_find_term(const struct sge_cell *cell, uint32_t request,
                                     enum sge_term_kind kind, uint32_t complex);
/* Adds ",NAME" for each resource that the listing should show. */
void sge_add_watched_names(const struct sge_cell *cell, struct buffer *names);
/* Finds the supplies, and gives each consumable its resource in the model. */
void sge_count_supplies(struct sge_cell *cell);
/* NULL if the consumable is not defined there. */
struct sge_supply *sge_supply(const struct sge_cell *cell, uint32_t complex, enum sge_level level,
                              uint32_t instance);
/* At most what the host's limit on slots allows. */
int64_t sge_within_host_slots(const struct sge_cell *cell, uint32_t host, int64_t slots);
/* What so many slots of a job take. `first` says that they include what it takes once. */
double sge_amount(const struct sge_cell *cell, uint32_t request, uint32_t complex, int64_t slots,
                  bool first);
/* An amount as the model counts it. */
int64_t sge_in_units(const struct sge_complex *complex, double amount);
/* The model's resource for a consumable; RESOURCE_NONE, with a note, if it has no room for it. */
enum resource sge_resource(struct sge_cell *cell, uint32_t number);
struct shape sge_shape(const struct sge_cell *cell, uint32_t request, int64_t slots);
bool sge_is_gpu(const struct sge_cell *cell, const struct sge_complex *complex);
/* A host's fixed or reported value, for the caller to free; or NULL. */
char *sge_host_value(const struct sge_cell *cell, uint32_t host, const char *name);

/* listing.c */

/* Runs the commands, of which it sets the first to the listing. May give COLLECT_ASK_AGAIN. */
int sge_read_listing(struct sge_cell *cell, struct command *commands, size_t count,
                     struct error *err);
/* The number in a job's id, which is NUMBER or NUMBER.TASKS. */
int64_t sge_job_number(const struct job *job);

/* details.c */

struct sge_numbers {
    int64_t *items;
    size_t count;
};

/* For the jobs with a start time. Its context is an XML stream, for the caller to free. */
struct command sge_deferred_command(struct sge_numbers *deferred);
/* Defers those of the queued ones whose time has not come. */
int sge_defer_jobs(struct sge_cell *cell, const struct sge_numbers *deferred, struct error *err);
/* Sets each instance's `reserved`. A failure is noted. */
void sge_count_reserved(struct sge_cell *cell);
/* Keeps those of the jobs, by index, that were submitted with -R y. */
int sge_keep_reserving(struct sge_cell *cell, uint32_t *jobs, size_t *count, struct error *err);

/* access.c */

/* Adds the rows and nodes' rules, and sets each instance's `admitted`. */
void sge_describe_access(struct sge_cell *cell);
/* Adds the entries of the access lists that match. False if the lists could not be read. */
bool sge_add_list_terms(const struct sge_cell *cell, const char *pattern, bool excludes,
                        struct owner_term **terms, size_t *count);
/* The owners whom the access lists of a project or parallel environment admit. */
uint32_t sge_admitted_by(struct sge_cell *cell, enum sge_kind kind, const char *name);

/* matching.c */

/* The instances that could ever run a job. */
struct sge_places;

bool sge_place_is_in(const struct sge_places *places, uint32_t instance);
const struct sge_places *sge_places_of_job(struct sge_cell *cell, uint32_t index);
/* For the default request, apart from the time, memory and GPUs that a new job may name. */
const struct sge_places *sge_places_of_new_job(struct sge_cell *cell);
const struct sge_places *sge_places_having(struct sge_cell *cell, uint32_t complex);
/* How many of a job's slots an environment puts on each host: 0 for any, UNLIMITED for all. */
int64_t sge_allocation_of(const struct sge_cell *cell, const char *pe);
/* The same for the environments that a request names. */
int64_t sge_slots_on_a_host(struct sge_cell *cell, uint32_t request);
/* Gives all jobs their shapes, and the waiting ones their queues and what holds them back. */
void sge_match_jobs(struct sge_cell *cell);
void sge_matcher_free(struct sge_matcher *matcher);

/* nodes.c */

/* Gives the cluster its nodes, and each queue its CPUs, limits and default job. */
void sge_describe_nodes(struct sge_cell *cell);
/* The lower of a hard limit and its soft one. May be UNLIMITED or UNKNOWN. */
int64_t sge_lower_limit(const struct sge_instance *instance, enum sge_builtin hard);
/* What the node offers the jobs of all its queues together, before reservations. */
int64_t sge_node_room(const struct sge_cell *cell, uint32_t host, enum resource resource);

/* quotas.c */

void sge_describe_quotas(struct sge_cell *cell);

/* limits.c */

void sge_describe_limits(struct sge_cell *cell);
/* maxujobs. May be UNLIMITED or UNKNOWN. */
int64_t sge_jobs_of_a_user(const struct sge_cell *cell);

/* calendars.c */

int sge_read_calendars(struct sge_cell *cell, struct error *err);
/* Of the instance's calendar, from the next on; or NULL. */
const struct sge_closings *sge_closings_of(struct sge_cell *cell, uint32_t instance);
void sge_describe_calendars(struct sge_cell *cell);

/* reservations.c */

/* For their summary. sge_reservations_free() takes its context. */
struct command sge_reservations_command(struct sge_cell *cell);
/* Once it has run, with the listing: fills `grants`, and each instance's reserved_until. */
int sge_read_reservations(struct sge_cell *cell, struct command *command, struct error *err);
void sge_reservations_free(void *context);

/* accounting.c */

past_jobs_reader sge_read_past_jobs;

/* plan.c */

/* Adds the rules for what advance reservations and waiting jobs keep from new jobs. */
void sge_describe_plan(struct sge_cell *cell);

#endif
