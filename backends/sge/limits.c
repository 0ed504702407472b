/* The limits of the cell, of the scheduler and of the parallel environments, as rows. */
#include <stdlib.h>

#include "backends/sge/cell.h"
#include "backends/sge/values.h"
#include "base/number.h"

/* 0 is no limit. UNKNOWN if the key is not shown. */
static int64_t limit_of(const struct sge_cell *cell, enum sge_kind kind, const char *key)
{
    int64_t most;
    if (!sge_knows(cell, kind) ||
        !parse_count(sge_value(&cell->config[kind], "", key), UINT32_MAX, &most))
        return UNKNOWN;
    return most == 0 ? UNLIMITED : most;
}

/* For max_jobs and max_u_jobs, an array is one job. */
static void add_submission_limits(struct sge_cell *cell)
{
    struct cluster *cluster = cell->cluster;
    struct limit of_all = {
        LIMIT_TOTAL, RESOURCE_JOBS,        limit_of(cell, SGE_CONFIGURATION, "max_jobs"),
        ALL_QUEUES,  .use_is_given = true, .source = "max_jobs"};
    struct limit of_user = {LIMIT_TOTAL,
                            RESOURCE_JOBS,
                            limit_of(cell, SGE_CONFIGURATION, "max_u_jobs"),
                            ALL_QUEUES,
                            .holder = HOLDER_USER,
                            .use_is_given = true,
                            .source = "max_u_jobs"};
    struct intern_table numbers = {0}, users = {0};
    int64_t *of_users = xcalloc(cluster->owner_count, sizeof *of_users);
    for (size_t i = 0;
         (is_finite(of_all.most) || is_finite(of_user.most)) && i < cluster->job_count; i++) {
        int64_t number = sge_job_number(&cluster->jobs[i]);
        if (intern_add_bytes(&numbers, &number, sizeof number) < of_all.used)
            continue;
        of_all.used++;
        of_users[intern_add(&users, cluster->owners[cluster->jobs[i].owner].user)]++;
    }
    if (of_all.most != UNKNOWN)
        cluster_add_limit(cluster, &of_all);
    if (is_finite(of_user.most))
        cluster_add_limit(cluster, &of_user);
    for (size_t i = 0; is_finite(of_user.most) && i < users.count; i++) {
        of_user.name = users.items[i].text;
        of_user.used = of_users[i];
        cluster_add_limit(cluster, &of_user);
    }
    free(of_users);
    intern_free(&users);
    intern_free(&numbers);
}

static void add_global_supplies(struct sge_cell *cell)
{
    for (uint32_t i = 0; i < cell->complex_names.count; i++) {
        const struct sge_complex *complex = &cell->complexes[i];
        const struct sge_supply *supply = sge_supply(cell, i, SGE_GLOBAL, 0);
        if (!supply || complex->resource == RESOURCE_NONE)
            continue;
        int64_t most = sge_in_units(complex, supply->size);
        cluster_add_limit(cell->cluster,
                          &(struct limit){LIMIT_RUNNING, complex->resource, most, ALL_QUEUES,
                                          .use_is_given = true,
                                          .used = most - sge_in_units(complex, supply->left),
                                          .source = "the host global"});
    }
}

static int64_t slots_of(const struct sge_cell *cell, const char *pe)
{
    int64_t slots;
    return parse_count(sge_value(&cell->config[SGE_PES], pe, "slots"), INT64_MAX, &slots)
               ? slots
               : UNLIMITED;
}

/* What one parallel environment offers in one queue. */
struct offer {
    uint32_t queue, pe;
    int64_t slots;
};

/* Gives the offers, as `keys` numbers them, for the caller to free. */
static struct offer *find_offers(struct sge_cell *cell, struct intern_table *keys)
{
    struct offer *offers =
        xcalloc(cell->cluster->queue_count * cell->config[SGE_PES].names.count, sizeof *offers);
    const char *const *lists = sge_settings(cell, "pe_list");
    struct intern_table names = {0};
    for (size_t i = 0; i < cell->instance_count; i++) {
        const struct sge_instance *instance = &cell->instances[i];
        if (i == 0 || lists[i] != lists[i - 1]) {
            intern_free(&names);
            names = (struct intern_table){0};
            sge_add_words(&names, lists[i]);
        }
        int64_t slots = sge_within_host_slots(cell, instance->host, instance->slots);
        for (size_t name = 0; name < names.count; name++) {
            const char *pe = names.items[name].text;
            const uint32_t key[] = {instance->queue, intern_find(&cell->config[SGE_PES].names, pe)};
            struct offer *offer = &offers[intern_add_bytes(keys, key, sizeof key)];
            offer->queue = key[0];
            offer->pe = key[1];
            int64_t on_a_host = sge_allocation_of(cell, pe), *sum = &offer->slots;
            if (on_a_host == UNLIMITED)
                *sum = max64(*sum, slots);
            else
                *sum += on_a_host == 0 ? slots : on_a_host <= slots ? on_a_host : 0;
        }
    }
    intern_free(&names);
    return offers;
}

/* A job has more than one slot only through a parallel environment. */
static void add_widest_jobs(struct sge_cell *cell)
{
    struct cluster *cluster = cell->cluster;
    const struct sge_objects *pes = &cell->config[SGE_PES];
    if (!sge_knows(cell, SGE_QUEUES) || (pes->wanted.count > 0 && pes->answer != SGE_READ))
        return;
    struct intern_table keys = {0};
    struct offer *offers = find_offers(cell, &keys);
    struct widest {
        int64_t slots;
        bool spreads;
    } *widest = xcalloc(cluster->queue_count, sizeof *widest);
    for (size_t i = 0; i < keys.count; i++) {
        const char *pe = pes->names.items[offers[i].pe].text;
        struct widest *own = &widest[offers[i].queue];
        own->slots = max64(own->slots, min64(slots_of(cell, pe), offers[i].slots));
        own->spreads |= sge_allocation_of(cell, pe) != UNLIMITED;
    }
    for (uint32_t i = 0; i < cluster->queue_count; i++) {
        cluster->queues[i].default_job.pieces = !widest[i].spreads;
        if (cluster->queues[i].status != STATUS_CLOSED)
            cluster_add_limit(
                cluster, &(struct limit){LIMIT_PER_JOB, RESOURCE_CORES, max64(widest[i].slots, 1),
                                         sge_queue_alone(cell, i), .source = "pe_list"});
    }
    free(widest);
    free(offers);
    intern_free(&keys);
}

/* Marks the queued jobs for which each environment that they name has too few slots left. */
static void hold_at_environments(struct sge_cell *cell)
{
    const struct sge_objects *pes = &cell->config[SGE_PES];
    int64_t *left = xcalloc(pes->names.count, sizeof *left);
    for (size_t i = 0; i < pes->names.count; i++)
        left[i] = slots_of(cell, pes->names.items[i].text);
    for (size_t i = 0; i < cell->placed_count; i++) {
        const struct sge_term *term =
            sge_find_term(cell, cell->requests_of_jobs[i], SGE_HAS_PE, NOT_FOUND);
        uint32_t pe = term ? intern_find(&pes->names, term->value) : NOT_FOUND;
        if (pe != NOT_FOUND)
            left[pe] -= cell->cluster->jobs[i].cores;
    }
    int64_t *most_left = xcalloc(cell->term_keys.count, sizeof *most_left);
    for (size_t i = 0; i < cell->term_keys.count; i++)
        for (size_t pe = 0; cell->terms[i].kind == SGE_ASKS_PE && pe < pes->names.count; pe++)
            if (sge_pattern_matches(cell->terms[i].value, pes->names.items[pe].text))
                most_left[i] = max64(most_left[i], left[pe]);
    for (size_t i = cell->placed_count; i < cell->cluster->job_count; i++) {
        struct job *job = &cell->cluster->jobs[i];
        const struct sge_term *term =
            sge_find_term(cell, cell->requests_of_jobs[i], SGE_ASKS_PE, NOT_FOUND);
        if (term && job->state == JOB_QUEUED && job->cores > most_left[term - cell->terms])
            job->blocked_by = BLOCKED_BY_LIMIT;
    }
    free(most_left);
    free(left);
}

int64_t sge_jobs_of_a_user(const struct sge_cell *cell)
{
    return limit_of(cell, SGE_SCHEDULER, "maxujobs");
}

void sge_describe_limits(struct sge_cell *cell)
{
    if (is_finite(sge_jobs_of_a_user(cell)))
        cluster_add_limit(cell->cluster,
                          &(struct limit){LIMIT_RUNNING, RESOURCE_JOBS, sge_jobs_of_a_user(cell),
                                          ALL_QUEUES, .holder = HOLDER_USER,
                                          .counts_suspended = true, .source = "maxujobs"});
    add_submission_limits(cell);
    add_global_supplies(cell);
    add_widest_jobs(cell);
    if (sge_knows(cell, SGE_PES))
        hold_at_environments(cell);
}
