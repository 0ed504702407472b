/* The command lines of condor_q, and the fields of its rows. */
#ifndef GLUEQ_BACKENDS_CONDOR_LISTING_H
#define GLUEQ_BACKENDS_CONDOR_LISTING_H

#include "backends/condor/pool.h"

enum job_field {
    CLUSTER,
    PROC,
    STATUS,
    UNIVERSE,
    OWNER,
    SUBMITTED,
    SERVER_TIME,
    STARTED,
    PROVISIONED_CPUS,
    PROCS,
    NEXT_PROC,
    CPUS,
    HOSTS,
    DEFERRAL,
    MEMORY,
    DISK,
    GPUS,
    WHOLE_NODE,
    PAUSED,
    WALLTIME, /* this and the next three are asked for only while in use */
    PRIORITY,
    HOLD_CODE,
    /* Texts come last: one with a tab or a newline spoils those that follow it. */
    VO,
    GROUP,
    LIMITS,
    ROUTED_TO,
    ROUTED_FROM,
    FORWARDED,
    FIELD_COUNT,
    FIRST_TEXT = VO,
};

enum listing_kind {
    JOBS,
    FACTORIES,
    CE_JOBS
};

/* Of the command line. Only recordings of release 1 have the last two. */
enum listing_form {
    CURRENT,
    GUARDED,
    PLAIN,
    FORM_COUNT
};

/* One condor_q. Its first three members are the caller's to set, and the rest starts zeroed. */
struct condor_listing {
    struct condor_pool *pool;
    enum listing_kind kind;
    bool global;

    enum listing_form form;
    const char *argv[3 * FIELD_COUNT + 12];
    enum job_field fields[FIELD_COUNT]; /* of each column */
    size_t column_count;
    struct condor_rows rows;
    bool after_odd_text; /* in the last row, where it may go on for further lines */
};

/* Sets argv: with the columns that are wanted or, in a recording, those that it has. False if it
 * has no such command at all. */
bool condor_choose_listing(struct condor_listing *listing);

/* Gives 1 with each field, "" where the job has no plain value; or 0 for a line that is no row. */
int condor_split_job(struct condor_listing *listing, char *line, const char *field[FIELD_COUNT],
                     struct error *err);

#endif
