/* The sections about the scheduler, its queues and VOs, and unattended runs.
 * A string or list that is not set is NULL; a number is UNKNOWN unless it has a default. */
#ifndef GLUEQ_CONFIG_SECTIONS_H
#define GLUEQ_CONFIG_SECTIONS_H

#include "config/setting.h"
#include "model/figure.h"

struct scheduler_config {
    const char *backend;
    const char **path; /* directories of its commands */
    const char *replay;
    int64_t timeout_s;
    bool finished_jobs;
};

struct queue_config {
    const char *name;
    bool hidden;
    const char **vos;   /* those that may use it; NULL for all */
    const char **nodes; /* patterns of node names or properties, where the server hides them */
    struct figures overrides;
};

struct vo_config {
    const char *name;
    const char **groups, **users; /* shell patterns */
    const char **fqans;
    int64_t max_running_jobs; /* in all queues together */
    double share;             /* for the model of fair share */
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
    history_section;

/* Reads a figure that a [queue] section overrides. */
int setting_figure(enum figure figure, char *text, int64_t *value, struct error *err);

#endif
