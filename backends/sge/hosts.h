/* Queue instances, each the part of one queue on one host, and the CPUs that they give. */
#ifndef GLUEQ_BACKENDS_SGE_HOSTS_H
#define GLUEQ_BACKENDS_SGE_HOSTS_H

#include "model/cluster.h"

/* From the least usable to the most. */
enum sge_condition {
    SGE_UNREACHABLE,
    SGE_FAULTY, /* closed, but not by an administrator */
    SGE_DISABLED,
    SGE_OVERLOADED, /* open, but takes no job until its load falls */
    SGE_OPEN,
};

/* One <Queue-List>. What it does not show is UNKNOWN. */
struct sge_instance_report {
    uint32_t queue, host;
    enum sge_condition condition;
    int64_t slots, used, reserved, host_cpus;
    int64_t slots_left; /* under the tightest limit on slots; may be negative */
    char limiter;       /* whose limit that is: q(ueue), h(ost), g(lobal); 0 if not shown */
    int64_t walltime_s, cputime_s;
};

struct sge_instance {
    uint32_t queue;
    uint32_t next; /* on the same host, or NOT_FOUND */
    int32_t slots, used, free;
    int32_t reserved; /* for an advance reservation, and not in use */
    enum sge_condition condition;
};

struct sge_host {
    uint32_t first_instance;
    int64_t cpus;       /* or UNKNOWN, if it has never reported */
    int64_t slots_left; /* under its own limit; UNLIMITED where that is never the tightest */
};

/* Set `cluster` and zero the rest. */
struct sge_hosts {
    struct cluster *cluster;
    struct intern_table names; /* in lower case; they number `items` */
    struct sge_host *items;
    size_t count;
    struct sge_instance *instances;
    size_t instance_count;
    int64_t used_slots;
    bool has_global_limit;
    int64_t global_slots_left;
};

enum sge_condition sge_condition_of(const char *letters, struct warnings *warnings);
/* Host names are compared without regard to case. Returns `name`. */
char *sge_fold_host(char *name);
/* The host's index; a new one is added. Folds `name`. */
uint32_t sge_host(struct sge_hosts *hosts, char *name);
/* Also lists the queue, and raises its status and limits to the instance's. */
void sge_add_instance(struct sge_hosts *hosts, const struct sge_instance_report *report);
/* Gives the cluster its nodes, and each queue its CPUs. */
void sge_add_nodes(const struct sge_hosts *hosts);
void sge_hosts_free(struct sge_hosts *hosts);

/* These walk a host's instances, and give NULL after the last. */
static inline const struct sge_instance *sge_first_instance(const struct sge_hosts *hosts,
                                                            const struct sge_host *host)
{
    return host->first_instance == NOT_FOUND ? NULL : &hosts->instances[host->first_instance];
}

static inline const struct sge_instance *sge_next_instance(const struct sge_hosts *hosts,
                                                           const struct sge_instance *instance)
{
    return instance->next == NOT_FOUND ? NULL : &hosts->instances[instance->next];
}

static inline bool sge_is_open(enum sge_condition condition)
{
    return condition >= SGE_OVERLOADED;
}

/* A queue that accepts jobs is one that has an instance. */
static inline bool sge_has_instance(const struct queue *queue)
{
    return queue->status != STATUS_CLOSED;
}

#endif
