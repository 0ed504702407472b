/* The jobs that bear on waits, newest first: running, finished, and queued with a chance to run. */
#ifndef GLUEQ_ESTIMATE_LINEUP_H
#define GLUEQ_ESTIMATE_LINEUP_H

#include "model/cluster.h"

struct lineup_entry {
    uint32_t job;   /* index in the cluster's jobs */
    uint32_t age_s; /* since it was submitted or released; 0 if there is no telling */
};

struct lineup {
    struct lineup_entry *entries; /* the caller frees them */
    size_t count;
};

struct lineup lineup_of(const struct cluster *cluster);

/* For loops from the newest on: the jobs may lie in any order, so later ones are fetched early. */
static inline const struct job *lineup_job(const struct lineup *lineup,
                                           const struct cluster *cluster, size_t place)
{
    if (place + 8 < lineup->count) {
        const struct job *later = &cluster->jobs[lineup->entries[place + 8].job];
        __builtin_prefetch(&later->submit_time);
        __builtin_prefetch(&later->state);
    }
    return &cluster->jobs[lineup->entries[place].job];
}

/* What a queued job has waited so far, or what another waited until its start. */
int64_t lineup_wait(const struct cluster *cluster, struct lineup_entry entry);
/* How long a job is taken to run: what it asks for, or else its queue's default or limit. */
int64_t assumed_walltime(const struct queue *queue, int64_t requested_s);

#endif
