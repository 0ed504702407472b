/* Turns the limits of associations and QOS into rows. Of limits of the same kind, one binds a job:
 * that of its partition's QOS, else that of its own QOS, else those of its association and of each
 * account above. With the flag OverPartQOS, its own QOS comes first. */
#include <math.h>
#include <stdlib.h>

#include "backends/slurm/slurm.h"

/* RESOURCE_NONE: the limit names it. */
static const struct {
    enum limit_kind kind;
    enum resource resource;
    enum holder holder; /* of a QOS's */
} meanings[SLURM_LIMIT_TYPES] = {
    [GrpJobs] = {LIMIT_RUNNING, RESOURCE_JOBS, HOLDER_ALL},
    [GrpSubmitJobs] = {LIMIT_TOTAL, RESOURCE_JOBS, HOLDER_ALL},
    [GrpWall] = {LIMIT_BUDGET, RESOURCE_JOBS, HOLDER_ALL},
    [GrpTRES] = {LIMIT_RUNNING, RESOURCE_NONE, HOLDER_ALL},
    [GrpTRESMins] = {LIMIT_BUDGET, RESOURCE_NONE, HOLDER_ALL},
    [GrpTRESRunMins] = {LIMIT_BUDGET, RESOURCE_NONE, HOLDER_ALL},
    [MaxJobs] = {LIMIT_RUNNING, RESOURCE_JOBS, HOLDER_ALL},
    [MaxSubmitJobs] = {LIMIT_TOTAL, RESOURCE_JOBS, HOLDER_ALL},
    [MaxWallPJ] = {LIMIT_PER_JOB, RESOURCE_WALLTIME, HOLDER_ALL},
    [MaxTRESPJ] = {LIMIT_PER_JOB, RESOURCE_NONE, HOLDER_ALL},
    [MaxTRESPN] = {LIMIT_PER_NODE, RESOURCE_NONE, HOLDER_ALL},
    [MaxTRESMinsPJ] = {LIMIT_PER_JOB, RESOURCE_NONE, HOLDER_ALL},
    [MinTRESPJ] = {LIMIT_LEAST, RESOURCE_NONE, HOLDER_ALL},
    [MaxJobsPU] = {LIMIT_RUNNING, RESOURCE_JOBS, HOLDER_USER},
    [MaxSubmitJobsPU] = {LIMIT_TOTAL, RESOURCE_JOBS, HOLDER_USER},
    [MaxTRESPU] = {LIMIT_RUNNING, RESOURCE_NONE, HOLDER_USER},
    [MaxTRESRunMinsPU] = {LIMIT_BUDGET, RESOURCE_NONE, HOLDER_USER},
    [MaxJobsPA] = {LIMIT_RUNNING, RESOURCE_JOBS, HOLDER_OWN_ACCOUNT},
    [MaxSubmitJobsPA] = {LIMIT_TOTAL, RESOURCE_JOBS, HOLDER_OWN_ACCOUNT},
    [MaxTRESPA] = {LIMIT_RUNNING, RESOURCE_NONE, HOLDER_OWN_ACCOUNT},
    [MaxTRESRunMinsPA] = {LIMIT_BUDGET, RESOURCE_NONE, HOLDER_OWN_ACCOUNT},
};

struct rows {
    struct slurm *slurm;
    const struct slurm_qos **of_partition; /* each may be NULL */
    bool *in_use;                          /* by number of QOS: some owner has it */
    bool *binds_in;                        /* by partition, for the row that is being made */
    uint32_t *queues;                      /* scratch */
    struct owner_term *terms;              /* likewise */
};

/* Whether a QOS has a limit that takes the place of this one. */
static bool replaces(const struct slurm_qos *qos, const struct slurm_limit *limit)
{
    for (size_t i = 0; qos && i < qos->limits.count; i++) {
        enum slurm_limit_type type = qos->limits.items[i].type;
        if ((type == limit->type && text_equal(qos->limits.items[i].tres, limit->tres)) ||
            (limit->type == MaxJobs && (type == MaxJobsPU || type == MaxJobsPA)) ||
            (limit->type == MaxSubmitJobs && (type == MaxSubmitJobsPU || type == MaxSubmitJobsPA)))
            return true;
    }
    return false;
}

static bool comes_first(const struct slurm_qos *qos)
{
    return slurm_lists(qos->flags, "OverPartQOS");
}

/* The owners whose own QOS does not replace the limit, which is that of a partition's QOS or, with
 * NULL, of an association. A QOS whose use is not counted is free of all budgets. */
static uint32_t owners_bound(struct rows *rows, const struct slurm_limit *limit,
                             const struct slurm_qos *of_partition)
{
    const struct slurm *slurm = rows->slurm;
    size_t count = 0;
    for (size_t i = 0; i < slurm->qos_names.count; i++) {
        const struct slurm_qos *qos = &slurm->qos[i];
        if (rows->in_use[i] && qos != of_partition &&
            ((qos->is_free && limit->type == GrpTRESMins) ||
             (replaces(qos, limit) && (!of_partition || comes_first(qos)))))
            rows->terms[count++] = (struct owner_term){HOLDER_QOS, qos->name, true};
    }
    return cluster_owner_set(slurm->cluster, rows->terms, count, EVERYONE);
}

static uint32_t just(struct slurm *slurm, enum holder holder, const char *name, uint32_t within)
{
    return cluster_owner_set(slurm->cluster, &(struct owner_term){holder, name, false}, 1, within);
}

/* For the partitions in rows->binds_in. */
static void add_row(struct rows *rows, struct limit row)
{
    struct slurm *slurm = rows->slurm;
    size_t count = 0;
    for (size_t i = 0; i < slurm->partition_count; i++)
        if (rows->binds_in[i])
            rows->queues[count++] = slurm->partitions[i].queue;
    row.queues = count == slurm->partition_count
                     ? ALL_QUEUES
                     : cluster_queue_set(slurm->cluster, rows->queues, count);
    if (row.queues != NO_QUEUES)
        cluster_add_limit(slurm->cluster, &row);
}

static enum resource resource_named(const struct cluster *cluster, const char *tres)
{
    static const char *const names[RESOURCE_WALLTIME] = {"", "cpu", "mem", "gres/gpu", "node"};
    for (enum resource resource = RESOURCE_CORES; resource < COUNT_OF(names); resource++)
        if (text_equal(tres, names[resource]))
            return resource;
    if (text_starts_with(tres, "gres/gpu:"))
        return cluster_find_resource(cluster, tres + strlen("gres/gpu:"), NAMED_GPU_TYPE);
    if (text_starts_with(tres, "license/"))
        return cluster_find_resource(cluster, tres + strlen("license/"), NAMED_SHARED);
    return text_equal(tres, "billing") ? RESOURCE_CORES : RESOURCE_NONE;
}

/* In the model's units. False if it binds no job now. */
static bool set_amounts(const struct slurm *slurm, const struct slurm_limit *limit,
                        struct limit *row)
{
    bool safe = slurm->config.budgets_are_safe;
    bool in_minutes =
        row->kind == LIMIT_BUDGET || limit->type == MaxWallPJ || limit->type == MaxTRESMinsPJ;
    int64_t unit = in_minutes ? 60 : 1;
    row->most = limit->most == UNKNOWN ? UNKNOWN : capped_product(limit->most, unit);
    row->use_is_given = limit->used != UNKNOWN;
    row->used = capped_product(capped_sum(max64(limit->used, 0), safe ? limit->booked : 0), unit);
    row->counts_suspended = true;
    if (limit->type == MaxTRESMinsPJ) { /* as it is for one CPU */
        bool is_on_cpus = row->resource == RESOURCE_CORES || row->resource == RESOURCE_NODES;
        row->resource = RESOURCE_WALLTIME;
        return is_on_cpus;
    }
    /* Unless budgets are safe, a job starts while anything is left, and is ended when nothing is.
     */
    return safe || (limit->type != GrpTRESMins && limit->type != GrpWall) || row->used >= row->most;
}

static int64_t divided(int64_t amount, double weight)
{
    double quotient = (double)amount / weight;
    return quotient < 0x1p62 ? (int64_t)quotient : UNLIMITED;
}

/* Partitions that weigh a job otherwise than by its CPUs get a row each. Slurm drops the fraction
 * of a job's billing. */
static void add_billing(struct rows *rows, struct limit row)
{
    struct slurm *slurm = rows->slurm;
    for (size_t i = 0; row.most != UNKNOWN && i < slurm->partition_count; i++) {
        struct slurm_partition *partition = &slurm->partitions[i];
        double weight = floor(partition->billing_per_cpu);
        if (!rows->binds_in[i] || weight == 1)
            continue;
        rows->binds_in[i] = false;
        if (weight == 0)
            continue;
        struct limit own = row;
        own.queues = cluster_queue_set(slurm->cluster, &(uint32_t){partition->queue}, 1);
        own.most = divided(row.most, weight);
        own.used = own.most - divided(max64(row.most - row.used, 0), weight);
        cluster_add_limit(slurm->cluster, &own);
    }
    add_row(rows, row);
}

/* Jobs that share a node count it once, and Slurm chooses their nodes: how many start is known only
 * where each takes whole nodes. */
static void add_node_limit(struct rows *rows, struct limit row)
{
    struct slurm *slurm = rows->slurm;
    bool *shares = xcalloc(slurm->partition_count + 1, sizeof *shares), any = false;
    for (size_t i = 0; i < slurm->partition_count; i++) {
        shares[i] = rows->binds_in[i] && !slurm->partitions[i].whole_nodes;
        rows->binds_in[i] &= !shares[i];
        any |= shares[i];
    }
    add_row(rows, row);
    memcpy(rows->binds_in, shares, slurm->partition_count * sizeof *shares);
    row.most = UNKNOWN;
    add_row(rows, row);
    if (any)
        cluster_note_policy(slurm->cluster, POLICY_UNREAD,
                            "how many jobs share the nodes that a limit allows: %s", row.source);
    free(shares);
}

/* `row` says whom it binds, and `whose` is for people. It may change rows->binds_in. */
static void add_limit(struct rows *rows, const struct slurm_limit *limit, struct limit row,
                      const char *whose, const char *name)
{
    const struct slurm *slurm = rows->slurm;
    row.kind = meanings[limit->type].kind;
    row.resource = meanings[limit->type].resource;
    if (row.resource == RESOURCE_NONE)
        row.resource = resource_named(slurm->cluster, limit->tres);
    if (!set_amounts(slurm, limit, &row) ||
        (row.resource == RESOURCE_NONE && (row.kind != LIMIT_LEAST || row.most == 0)))
        return;
    char *source = xasprintf("%s of %s%s", slurm_limit_names[limit->type], whose, name);
    row.source = source;
    if (row.resource == RESOURCE_NONE) {
        cluster_note_policy(slurm->cluster, POLICY_UNREAD, "which jobs have the %s that %s demands",
                            limit->tres, source);
        add_row(rows, (struct limit){LIMIT_BUDGET, RESOURCE_JOBS, UNKNOWN, .among = row.among,
                                     .source = source});
    } else if (text_equal(limit->tres, "billing")) {
        add_billing(rows, row);
    } else if (row.resource != RESOURCE_NODES || row.kind != LIMIT_RUNNING || row.most == 0 ||
               slurm->config.books_nodes) {
        add_row(rows, row);
    } else if (row.most < (int64_t)slurm->cluster->node_count) {
        add_node_limit(rows, row);
    }
    free(source);
}

static void add_qos_limit(struct rows *rows, const struct slurm_qos *qos,
                          const struct slurm_limit *limit)
{
    struct slurm *slurm = rows->slurm;
    struct limit row = {.holder = meanings[limit->type].holder, .name = limit->holder};
    for (size_t i = 0; i < slurm->partition_count; i++)
        rows->binds_in[i] = rows->of_partition[i] == qos;
    row.among = owners_bound(rows, limit, qos);
    add_limit(rows, limit, row, "the QOS ", qos->name);
    if (!rows->in_use[qos - slurm->qos])
        return;
    for (size_t i = 0; i < slurm->partition_count; i++)
        rows->binds_in[i] = rows->of_partition[i] != qos &&
                            (comes_first(qos) || !replaces(rows->of_partition[i], limit));
    row.among = just(slurm, HOLDER_QOS, qos->name, EVERYONE);
    add_limit(rows, limit, row, "the QOS ", qos->name);
}

/* A limit for each user or account is a row for all, and one for each who has some of it in use. */
static void add_qos(struct rows *rows, const struct slurm_qos *qos)
{
    struct cluster *cluster = rows->slurm->cluster;
    for (size_t i = 0; i < qos->limits.count; i++) {
        struct slurm_limit limit = qos->limits.items[i];
        if (limit.type >= MaxJobsPU && *limit.tres && slurm_lists(qos->flags, "Relative"))
            limit.most = UNKNOWN; /* sacctmgr gives a percentage */
        add_qos_limit(rows, qos, &limit);
    }
    for (size_t i = 0; i < qos->uses.count; i++)
        if (qos->uses.items[i].used > 0 || slurm_lists(qos->flags, "Relative"))
            add_qos_limit(rows, qos, &qos->uses.items[i]);
    if (slurm_lists(qos->flags, "RequiresReservation"))
        cluster_add_limit(cluster,
                          &(struct limit){LIMIT_ACCESS, .queues = ALL_QUEUES, .holder = HOLDER_QOS,
                                          .name = qos->name, .source = "RequiresReservation"});
    if (text_matches(qos->flags, WORDS("*Partition*", "*UsageFactorSafe*", "*UsageThreshold*")))
        cluster_note_policy(cluster, POLICY_UNJUDGED, "Flags=%s of the QOS %s", qos->flags,
                            qos->name);
}

/* Of a user's associations with an account, the one that counts in a partition; or NULL. */
static const struct slurm_association *association_in(const struct slurm *slurm, uint32_t first,
                                                      size_t partition)
{
    const char *name = slurm->cluster->queues[slurm->partitions[partition].queue].name;
    const struct slurm_association *general = NULL;
    for (uint32_t i = first; i != NOT_FOUND; i = slurm->associations[i].next) {
        if (text_equal(slurm->associations[i].partition, name))
            return &slurm->associations[i];
        if (!*slurm->associations[i].partition)
            general = &slurm->associations[i];
    }
    return general;
}

/* An account's limits on one user or job are only what its users' associations inherit. */
static void add_association(struct rows *rows, const struct slurm_association *association)
{
    struct slurm *slurm = rows->slurm;
    bool of_user = *association->user;
    for (const struct slurm_limit *limit = association->limits.items;
         limit != END_OF(association->limits.items, association->limits.count); limit++) {
        if (!of_user && limit->type >= MaxJobs)
            continue;
        for (size_t i = 0; i < slurm->partition_count; i++)
            rows->binds_in[i] = !replaces(rows->of_partition[i], limit) &&
                                association_in(slurm, association->first, i) == association;
        struct limit row = {.among = owners_bound(rows, limit, NULL),
                            .holder = of_user ? HOLDER_USER : HOLDER_ACCOUNT,
                            .name = of_user ? association->user : association->account};
        if (of_user)
            row.among = just(slurm, HOLDER_OWN_ACCOUNT, association->account, row.among);
        add_limit(rows, limit, row, of_user ? "a user in the account " : "the account ",
                  association->account);
    }
}

static void keep_to_partitions(struct rows *rows, const struct slurm_association *association)
{
    struct slurm *slurm = rows->slurm;
    for (size_t i = 0; i < slurm->partition_count; i++)
        rows->binds_in[i] = !association_in(slurm, association->first, i);
    add_row(rows, (struct limit){
                      .kind = LIMIT_ACCESS,
                      .among = just(slurm, HOLDER_OWN_ACCOUNT, association->account, EVERYONE),
                      .holder = HOLDER_USER,
                      .name = association->user,
                      .source = "the association's Partition",
                  });
}

/* Where a partition takes only jobs with GPUs, its default job has the fewest. */
static void demand_gpus(struct cluster *cluster, uint32_t queue, const struct slurm_qos *qos)
{
    int64_t *need = cluster->queues[queue].default_job.need.of;
    for (size_t i = 0; qos && i < qos->limits.count; i++) {
        const struct slurm_limit *limit = &qos->limits.items[i];
        enum resource resource = resource_named(cluster, limit->tres);
        if (limit->type != MinTRESPJ || resource == RESOURCE_NONE ||
            !text_starts_with(limit->tres, "gres/gpu"))
            continue;
        need[resource] = max64(need[resource], min64(limit->most, CORES_LIMIT));
        need[RESOURCE_GPUS] = max64(need[RESOURCE_GPUS], need[resource]);
    }
}

void slurm_describe_limits(struct slurm *slurm, bool amounts)
{
    const struct cluster *cluster = slurm->cluster;
    struct rows rows = {
        slurm,
        xcalloc(slurm->partition_count, sizeof(void *)),
        xcalloc(slurm->qos_names.count, sizeof *rows.in_use),
        xcalloc(slurm->partition_count, sizeof *rows.binds_in),
        xcalloc(slurm->partition_count, sizeof *rows.queues),
        xcalloc(slurm->qos_names.count, sizeof *rows.terms),
    };
    for (size_t i = 0; i < slurm->partition_count; i++)
        rows.of_partition[i] = slurm_find_qos(slurm, slurm->partitions[i].qos);
    for (size_t i = 0; i < cluster->owner_count; i++) {
        uint32_t qos = intern_find(&slurm->qos_names, cluster->owners[i].qos);
        if (qos != NOT_FOUND)
            rows.in_use[qos] = true;
    }

    for (size_t i = 0; amounts && i < slurm->partition_count; i++)
        demand_gpus(slurm->cluster, slurm->partitions[i].queue, rows.of_partition[i]);
    for (size_t i = 0; amounts && i < slurm->qos_names.count; i++)
        add_qos(&rows, &slurm->qos[i]);
    for (uint32_t i = 0; i < slurm->association_count; i++) {
        const struct slurm_association *association = &slurm->associations[i];
        if (*association->user && association->uid == 0)
            continue;
        if (amounts)
            add_association(&rows, association);
        if (association->first == i && *association->partition)
            keep_to_partitions(&rows, association);
    }
    if (amounts && !slurm_jobs_are_plain(slurm))
        slurm_describe_reached(slurm->cluster);
    free(rows.of_partition);
    free(rows.in_use);
    free(rows.binds_in);
    free(rows.queues);
    free(rows.terms);
}
