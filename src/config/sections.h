/* Every section but [ce] and those of the backends.
 * A string or list that is not set is NULL; a number is UNKNOWN unless it has a default. */
#ifndef GLUEQ_CONFIG_SECTIONS_H
#define GLUEQ_CONFIG_SECTIONS_H

#include "config/setting.h"
#include "model/figure.h"
#include "model/resources.h"

/* [ldap]: how `send ldap` reaches a directory. A string that is not set is NULL. */

enum starttls {
    STARTTLS_FOR_PASSWORD, /* where a password would leave this machine */
    STARTTLS_ALWAYS,
    STARTTLS_NEVER,
};

struct ldap_config {
    const char *bind_dn, *password_file;
    const char *glue2_bind_dn, *glue2_password_file; /* where that tree has another owner */
    enum starttls starttls;
    const char *ca_file;
    int64_t timeout_s; /* UNKNOWN: the scheduler's */
};

/* [priority]: the model of priority, for schedulers that show none, and the plan. */

struct priority_config {
    bool always_model; /* even where the scheduler shows priorities */
    double weight_age, weight_fairshare;
    int64_t max_age_s;          /* the wait at which the age factor reaches 1 */
    int64_t half_life_s;        /* of past use */
    int64_t assumed_walltime_s; /* of jobs that have no limit; may be UNLIMITED */
};

struct scheduler_config {
    const char *backend;
    const char **path; /* directories of its commands */
    const char *replay;
    int64_t timeout_s;
    bool finished_jobs;
};

/* A key of a [queue] section as it was typed, so that sections can be laid over each other. */
struct typed_setting {
    const struct setting *setting;
    const char *text;
    const struct typed_setting *next;
};

/* One section, or all that bear on one queue. */
struct queue_config {
    const char *name;      /* of a section: as it stands in the brackets */
    const char **patterns; /* that, as a list of names and shell patterns */
    const struct typed_setting *typed;
    bool hidden;
    bool is_static;     /* a section that hides a queue of the static LDIF, which need not exist */
    const char **vos;   /* those that may use it; NULL for all */
    const char **nodes; /* patterns of node names or properties, where the server hides them */
    struct job_size job_size;
    struct figures overrides;
};

struct vo_config {
    const char *name;
    const char **groups, **users, **accounts; /* shell patterns */
    const char **fqans, **issuers;
    struct job_size job_size;
    int64_t max_running_jobs, max_running_cores; /* in all queues together */
    double share;                                /* for the model of fair share */
};

struct snapshot_config {
    const char *state_dir;
    bool no_state;
    int64_t max_age_s, stale_after_s;
    const char *ldif, *xml, *json, *statuscmd, *prometheus, *report; /* files */
    const char **apmon, **ldap;
    const char *apmon_password_file;
};

struct history_config {
    bool enabled;
    int64_t keep_s, compress_after_s, gap_s;
};

extern const struct section scheduler_section, queue_section, vo_section, snapshot_section,
    history_section, ldap_section, priority_section;

/* For the keys and the options alike. They set members of a struct job_size. */
setting_parser setting_job_memory, setting_job_walltime, setting_job_gpus;

/* Reads a figure that a [queue] section overrides. */
int setting_figure(enum figure figure, char *text, int64_t *value, struct error *err);

#endif
