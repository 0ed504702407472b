/* The schedds' ads and limits, which give the queues their status. */
#ifndef GLUEQ_BACKENDS_CONDOR_SCHEDDS_H
#define GLUEQ_BACKENDS_CONDOR_SCHEDDS_H

#include "backends/backend.h"
#include "backends/condor/rows.h"

/* As the collector last heard it, which may be minutes ago. */
struct condor_schedd {
    const char *name;
    int64_t max_running; /* or UNKNOWN */
    int64_t jobs, unmaterialized;
};

/* Starts zeroed. */
struct condor_schedds {
    struct condor_rows rows;
    struct condor_schedd *ads;
    size_t count;
    bool has_max_submitted;
    int64_t max_submitted; /* UNKNOWN if it is an expression */
    struct arena arena;
};

struct command condor_schedds_command(struct condor_schedds *schedds);
struct command condor_max_submitted_command(struct condor_schedds *schedds);

/* The schedd that condor_q asks, given the live jobs that it listed; NULL if that is not clear. */
const struct condor_schedd *condor_local_schedd(const struct condor_schedds *schedds,
                                                const struct query *query, int64_t listed);
/* All of them as one. */
struct condor_schedd condor_sum_schedds(const struct condor_schedds *schedds);
void condor_schedds_free(struct condor_schedds *schedds);

#endif
