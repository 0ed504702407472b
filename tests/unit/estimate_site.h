/* Builds small clusters for the estimator's tests. */
#ifndef GLUEQ_TESTS_ESTIMATE_SITE_H
#define GLUEQ_TESTS_ESTIMATE_SITE_H

#include "unit.h"

#include "estimate/estimator.h"

#define SITE_TIME 1800000000

/* With the VOs atlas and cms. A queue comes to be, in Production, when it is first named. */
struct cluster *site_new(int64_t now);
/* `queues` are names between commas. */
void site_nodes(struct cluster *site, const char *queues, int64_t cpus, int64_t free_cpus);
struct queue *site_queue(struct cluster *site, const char *name);
void site_route(struct cluster *site, const char *name, const char *destinations);

/* Tasks of one core and four hours. The address holds until the next job is added. */
struct job *site_queued(struct cluster *site, const char *queues, uint32_t tasks, int64_t age_s);
struct job *site_running(struct cluster *site, const char *queue, uint32_t tasks, int64_t wait_s,
                         int64_t elapsed_s);
void site_give(struct cluster *site, struct job *job, const char *vo);

/* Aggregated, with queues in the cluster's order and without response times. */
struct snapshot *site_snapshot(struct cluster *site);
/* `vo` may be NULL. */
struct wait_estimate site_published(const struct snapshot *snapshot, const char *queue,
                                    const char *vo);
/* The stateless estimate. */
struct wait_estimate site_wait(struct cluster *site, const char *queue, const char *vo);

/* A queue `q` with CPUs to spare, to which each VO submits a job every five minutes from SITE_TIME
 * on. They wait as told, and run for two hours. */
struct cluster *steady_site(int64_t now, int64_t atlas_wait_s, int64_t cms_wait_s);
/* Learns from the site, frees it, and gives what is published for `q`. */
struct wait_estimate site_train(struct estimator *estimator, struct cluster *site, const char *vo);

#endif
