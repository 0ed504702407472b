/* The small grammars of PBS's attribute values. */
#ifndef GLUEQ_BACKENDS_PBS_VALUES_H
#define GLUEQ_BACKENDS_PBS_VALUES_H

#include "base/buffer.h"
#include "runner/runner.h"

enum pbs_dialect {
    DIALECT_OPENPBS, /* and PBS Pro */
    DIALECT_TORQUE,
};

/* A list of settings is names and values in turn, each with its NUL. An empty name ends it. */
struct pbs_setting {
    const char *rest;
    const char *name, *value; /* the name is without the prefix that was asked for */
};

void pbs_add_setting(struct buffer *settings, const char *name, const char *value);
/* For loops over those whose names have a prefix. `at` starts with just its `rest`. */
bool pbs_next_setting(struct pbs_setting *at, const char *prefix);
/* The first value of PREFIXNAME, or NULL. */
const char *pbs_find(const char *settings, const char *prefix, const char *name);

/* NULL is neither. */
bool pbs_is_true(const char *text);
bool pbs_is_false(const char *text);
/* Whether an amount is in bytes or words, such as 16gb or 2mw. */
bool pbs_is_size(const char *text);
/* A number, a duration in seconds, or a size in MB. False for a label, a flag or NULL. */
bool pbs_parse_amount(const char *text, double *amount);
/* Rounds down, and into the model's bounds. */
int64_t pbs_whole(double amount);
/* The amount rounded up, or UNKNOWN. */
int64_t pbs_amount_asked(const char *text);
/* Epoch seconds in XML, local time in text. UNKNOWN for anything else, and for NULL. */
int64_t pbs_time(const char *text, const struct runner *runner);
/* The number after a label in `Queued:3 Held:1`. 0 if it is missing, or has drifted below 0. */
int64_t pbs_labelled_count(const char *counts, const char *label);
/* Whether a list between commas has this item. */
bool pbs_list_has(const char *list, const char *item);

/* The rest are Torque's, and give at most CORES_LIMIT. The first two change their text. */

/* A job's exec_host or exec_gpus: a/0-2+b/20,23-33, or of old a/0+a/1. */
bool pbs_count_exec_host(char *text, int64_t *slots);
/* A node's jobs: 0-2/id,3/id or 0,2-3/id, or of old `0/id, 1/id`. */
bool pbs_count_node_jobs(char *text, int64_t *slots);

struct pbs_chunks {
    int64_t count, cores, gpus; /* in all */
    bool uneven;
};

/* A request for nodes: 2, 2:ppn=3:gpus=1 or wn009:ppn=4+1:property:ppn=2. Any text is one. */
struct pbs_chunks pbs_count_node_request(const char *text);
/* An L_Request: -L tasks=2:lprocs=14 -L tasks=1. */
struct pbs_chunks pbs_count_task_request(const char *text);

#endif
