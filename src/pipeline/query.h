/* How a run comes by its figures: from the scheduler, from a fresh stored snapshot, or in an
 * outage from the last good one. */
#ifndef GLUEQ_PIPELINE_QUERY_H
#define GLUEQ_PIPELINE_QUERY_H

#include "backends/backend.h"
#include "capacity/capacity.h"
#include "model/snapshot.h"
#include "state/directory.h"

enum outcome {
    OUTCOME_DONE,
    OUTCOME_FAILED,
    OUTCOME_MISCONFIGURED,
};

struct query_request {
    unsigned wants;     /* enum want, beyond what the configuration needs */
    bool needs_cluster; /* ask the scheduler even if the stored snapshot is within max_age */
    bool always_asks;   /* even if a query has failed within max_age */
    const char *user;   /* to look up, though it may have no jobs; or NULL */
};

struct query_result {
    /* The caller's, for the steps that follow. */
    const struct config *config;
    struct warnings *warnings;

    enum outcome outcome;
    struct error failure; /* unless it is done */
    int64_t now;
    int64_t started_ms;      /* on the monotonic clock: tells which of two runs is the later */
    int64_t asked_time;      /* of the query whose answer or failure this is */
    int64_t query_ms;        /* how long that took; UNKNOWN if it was stored or replayed */
    const char *backend;     /* the one that was asked, or NULL */
    struct state_dir *state; /* NULL when stateless */
    /* NULL on failure, and where a stored snapshot answered. Owners have their VOs, and queues
     * their configured status and limits. */
    struct cluster *cluster;
    struct capacity *capacity; /* of the cluster, if there is one */
    /* NULL on failure. */
    struct snapshot *snapshot;
    /* Only on failure, and only with state: the last good snapshot, or once that is older than
     * stale_after, its queues with `no_data`. */
    struct snapshot *fallback;
    int64_t last_answer_time; /* of the snapshot that `fallback` came from, or UNKNOWN */
    bool not_stored;          /* the state directory refused the snapshot; a warning says why */
};

/* Always fills the result, which must be freed. The owner of the state directory also stores the
 * snapshot and learns from it. */
void query_run(const struct config *config, struct query_request request, struct warnings *warnings,
               struct query_result *result);
void query_result_free(struct query_result *result);

/* What a directory gets: the snapshot, or else the fallback. May be NULL. */
const struct snapshot *query_published(const struct query_result *result);

/* The steps from a scheduler's answer to its figures: gives a result that has a cluster its
 * capacity and its snapshot. */
void query_compute(struct query_result *result);

#endif
