/* Jobs and array tasks as their owners name them: 12, 12.server, 12_3, 12[3], 12[3].server, 12.3.
 */
#ifndef GLUEQ_MODEL_JOB_NAME_H
#define GLUEQ_MODEL_JOB_NAME_H

#include "model/cluster.h"

/* Points into the name. */
struct job_name {
    size_t base_length;    /* of the job's or array's number */
    const char *indices;   /* a list such as 3 or 4-10%3 */
    size_t indices_length; /* 0 if there is none */
    int64_t throttle;      /* the most tasks that may run at once, or UNLIMITED */
};

struct job_name job_name_parse(const char *name);

enum name_match {
    MATCH_NONE,
    MATCH_ARRAY, /* a task was named, and the record does not say which tasks it holds */
    MATCH_JOB,   /* no task was named, and the record is some of that job */
    MATCH_EXACT,
};

/* How well a record answers to what was typed. `nth` gets the task's place in it, from 0. */
enum name_match job_name_match(const struct cluster *cluster, size_t job, const char *typed,
                               uint32_t *nth);

#endif
