/* The small grammars of PBS's attribute values. */
#ifndef GLUEQ_BACKENDS_PBS_VALUES_H
#define GLUEQ_BACKENDS_PBS_VALUES_H

#include <stdbool.h>
#include <stdint.h>

enum pbs_dialect {
    DIALECT_OPENPBS, /* and PBS Pro */
    DIALECT_TORQUE,
};

bool pbs_parse_boolean(const char *text, bool *value);
/* A size in bytes or words, such as 16gb or 2mw, rounded down. */
bool pbs_parse_megabytes(const char *text, int64_t *megabytes);
/* The number after a label in `Queued:3 Held:1`. 0 if it is missing, or has drifted below 0. */
int64_t pbs_labelled_count(const char *counts, const char *label);
/* Whether a list between commas has this item. */
bool pbs_list_has(const char *list, const char *item);

/* The rest are Torque's. They change their text, and give at most CORES_LIMIT. */

/* A job's exec_host: a/0-2+b/20,23-33, or of old a/0+a/1. */
bool pbs_count_exec_host(char *text, int64_t *slots);
/* A node's jobs: 0-2/id,3/id or 0,2-3/id, or of old `0/id, 1/id`. */
bool pbs_count_node_jobs(char *text, int64_t *slots);
/* A request for nodes: 2, 2:ppn=3 or wn009:ppn=4+1:property:ppn=2. Any text is one. */
int64_t pbs_count_node_request(char *text);
/* An L_Request: -L tasks=2:lprocs=14 -L tasks=1. */
int64_t pbs_count_task_request(char *text);

#endif
