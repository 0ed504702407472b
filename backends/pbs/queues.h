/* The queues, and the server whose settings they fall back on. */
#ifndef GLUEQ_BACKENDS_PBS_QUEUES_H
#define GLUEQ_BACKENDS_PBS_QUEUES_H

#include "backends/pbs/limits.h"
#include "backends/pbs/listing.h"
#include "backends/pbs/values.h"

/* A node's resources_available.NAME, or what a queue asks of it.
 * Torque's properties are the one named "". */
struct pbs_resource {
    const char *name, *value;
};

struct pbs_queue {
    uint32_t index; /* in the cluster's queues */
    struct pbs_limits limits;
    struct pbs_resource *needs;
    size_t need_count;
    const char *partition; /* "" for the default scheduler's */
    bool is_reservation;
    int64_t assigned_cpus;
};

/* Set the first two members and zero the rest. */
struct pbs_queues {
    struct cluster *cluster;
    enum pbs_dialect dialect;

    struct pbs_queue *queues;
    size_t count;
    int64_t total_jobs; /* live ones, by the queues' own counters */

    struct pbs_queue server;
    bool shows_other_jobs;   /* query_other_jobs is known to be true */
    int64_t idle_task_limit; /* Torque's idle_slot_limit, or UNKNOWN */

    struct pbs_listing listing, server_listing;
    struct arena arena;
};

struct command pbs_queues_command(struct pbs_queues *queues);
/* An optional command. */
struct command pbs_server_command(struct pbs_queues *queues);
/* Call after both: gives the cluster's queues their limits, and the queues the server's needs. */
int pbs_finish_queues(struct pbs_queues *queues, bool server_answered, struct error *err);
void pbs_queues_free(struct pbs_queues *queues);

/* What a queue or node keeps of its partition attribute, which may be NULL. */
const char *pbs_partition(const char *attribute, struct arena *arena);

#endif
