/* The command lines of condor_q. */
#ifndef GLUEQ_BACKENDS_CONDOR_REQUEST_H
#define GLUEQ_BACKENDS_CONDOR_REQUEST_H

#include "backends/backend.h"

/* Columns that follow the usual ones, in this order, while they are in use. */
enum condor_extra {
    EXTRA_VO = 1,
    EXTRA_WALLTIME = 2,
    EXTRA_DETAILS = 4, /* two: JobPrio and HoldReasonCode */
    EXTRA_ALL = 7,
};

#define CONDOR_WORDS_MAX 24

/* Set the first three members and zero the rest. */
struct condor_request {
    bool factories; /* clusters whose jobs are materialized late, in place of jobs */
    bool global;
    bool guarded; /* no value can hold a tab or a newline, whatever a job's owner does */

    unsigned extras; /* enum condor_extra */
    size_t columns;
    const char *argv[CONDOR_WORDS_MAX];
    char *vo_column, *walltime_column;
};

/* Fills in the rest: with the extras that are wanted or, in a recording, those that it has.
 * False if the recording has no such command at all. */
bool condor_request_prepare(struct condor_request *request, const struct query *query);
void condor_request_free(struct condor_request *request);

#endif
