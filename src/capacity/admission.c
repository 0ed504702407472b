/* Whether a queue takes a job, with which defaults, and where it routes the job to. */
#include "base/number.h"
#include "capacity/capacity.h"

static void refuse(struct verdict *verdict, enum refusal refusal, enum resource resource,
                   int64_t most, const struct limit *limit)
{
    if (refusal < verdict->refusal || (refusal == verdict->refusal && most >= verdict->most))
        return;
    verdict->refusal = refusal;
    verdict->resource = resource;
    verdict->most = most;
    verdict->limit = limit;
}

static void refuse_size(struct verdict *verdict, enum resource resource, int64_t most,
                        const struct limit *limit)
{
    refuse(verdict,
           resource == RESOURCE_CORES      ? REFUSAL_CORES
           : resource == RESOURCE_WALLTIME ? REFUSAL_WALLTIME
                                           : REFUSAL_TOO_LARGE,
           resource, most, limit);
}

static void ask_for_gpus(const struct cluster *cluster, struct job_size size,
                         struct verdict *verdict)
{
    int64_t *need = verdict->job.shape.need.of;
    need[RESOURCE_GPUS] = min64(size.gpus, AMOUNT_LIMIT);
    for (enum resource resource = RESOURCE_NAMED; resource < cluster->resource_count; resource++)
        if (cluster->resources[resource].kind == NAMED_GPU_TYPE)
            need[resource] = 0;
    if (!size.gpu_type || size.gpus == 0)
        return;
    enum resource type = cluster_find_resource(cluster, size.gpu_type, NAMED_GPU_TYPE);
    if (type == RESOURCE_NONE)
        refuse_size(verdict, RESOURCE_GPUS, 0, NULL);
    else
        need[type] = need[RESOURCE_GPUS];
}

/* The tightest of the bound limits on one job, or UNLIMITED. */
static int64_t most_for_a_job(const struct limits *limits, enum resource resource)
{
    int64_t most = UNLIMITED;
    for (size_t i = 0; i < limits->bound_count; i++) {
        const struct limit *limit = limits_bound(limits, i)->limit;
        if (limit->kind == LIMIT_PER_JOB && limit->resource == resource && is_finite(limit->most))
            most = min64(most, limit->most);
    }
    return most;
}

/* GPUs may bring CPUs and memory with them, and memory CPUs. */
static void couple_resources(const struct queue *queue, struct job_size size, struct shape *shape)
{
    int64_t *need = shape->need.of, gpus = max64(need[RESOURCE_GPUS], 0), cores = 0;
    if (size.cores == UNKNOWN)
        cores = capped_product(gpus, queue->cpus_per_gpu);
    if (size.memory_mb == UNKNOWN && gpus > 0 && queue->memory_per_gpu_mb > 0) {
        need[RESOURCE_MEMORY] = min64(capped_product(gpus, queue->memory_per_gpu_mb), AMOUNT_LIMIT);
        shape->memory_unit = MEMORY_PER_JOB;
    }
    int64_t memory_mb = shape_amount(shape, RESOURCE_MEMORY);
    int64_t for_memory =
        queue->max_memory_per_cpu_mb > 0 ? divide_up(memory_mb, queue->max_memory_per_cpu_mb) : 0;
    if (for_memory > 0 && for_memory > need[RESOURCE_CORES] && shape->memory_unit == MEMORY_PER_CPU)
        need[RESOURCE_MEMORY] = divide_up(memory_mb, for_memory);
    cores = min64(max64(cores, for_memory), CORES_LIMIT);
    /* They come on the node that has the GPUs or the memory. */
    if (cores > need[RESOURCE_CORES] && need[RESOURCE_CORES] == 1 && shape->pieces == 0)
        shape->pieces = 1;
    need[RESOURCE_CORES] = max64(need[RESOURCE_CORES], cores);
}

static void shape_new_job(const struct capacity *capacity, struct job_size size,
                          struct verdict *verdict)
{
    const struct queue *queue = &capacity->cluster->queues[verdict->job.queue];
    struct shape *shape = &verdict->job.shape;
    int64_t *need = shape->need.of;
    *shape = queue->default_job;
    if (queue->spans_nodes && size.cores > need[RESOURCE_CORES]) {
        shape->pieces = 0;
        shape->apart = false;
    }
    verdict->job.length_s = size.walltime_s == UNKNOWN ? need[RESOURCE_WALLTIME] : 0;
    need[RESOURCE_JOBS] = 1;
    need[RESOURCE_NODES] = shape->apart ? max64(shape->pieces, 1) : 1;
    if (size.cores != UNKNOWN)
        need[RESOURCE_CORES] = max64(size.cores, need[RESOURCE_NODES]);
    if (size.memory_mb != UNKNOWN) {
        need[RESOURCE_MEMORY] = min64(size.memory_mb, AMOUNT_LIMIT);
        shape->memory_unit = MEMORY_PER_JOB;
    }
    if (size.gpus != UNKNOWN)
        ask_for_gpus(capacity->cluster, size, verdict);
    couple_resources(queue, size, shape);

    /* A job that names no time is given the most that its limits allow. */
    int64_t allowed_s = most_for_a_job(&capacity->limits, RESOURCE_WALLTIME);
    need[RESOURCE_WALLTIME] = size.walltime_s;
    if (size.walltime_s == UNKNOWN && queue->keeps_default_walltime) {
        need[RESOURCE_WALLTIME] = queue->default_walltime_s;
    } else if (size.walltime_s == UNKNOWN) {
        int64_t default_s = is_finite(queue->default_walltime_s) || queue->max_walltime_s == UNKNOWN
                                ? queue->default_walltime_s
                                : queue->max_walltime_s;
        need[RESOURCE_WALLTIME] = default_s == UNKNOWN && allowed_s != UNLIMITED
                                      ? allowed_s
                                      : min64(default_s, allowed_s);
    }
}

/* Of a job whose owner's group is not known, it cannot be told whether a list of groups admits it.
 */
static bool lacks_group(const struct cluster *cluster, const struct owner *owner, uint32_t set)
{
    unsigned groups = 1U << HOLDER_GROUP | 1U << HOLDER_ANY_GROUP;
    return owner->vo != NOT_FOUND && !*owner->group && cluster->owner_sets[set].holders & groups;
}

static void check_entry(const struct cluster *cluster, const struct usage *usage,
                        struct verdict *verdict)
{
    const struct limit *limit = usage->limit;
    int64_t amount = shape_amount(&verdict->job.shape, limit->resource);
    if (limit->kind == LIMIT_ACCESS && lacks_group(cluster, verdict->job.owner, limit->among))
        verdict->limited_by = LIMITED_BY_UNKNOWN;
    else if (limit->kind == LIMIT_ACCESS)
        refuse(verdict, REFUSAL_ACCESS, RESOURCE_JOBS, UNKNOWN, limit);
    else if (limit->kind == LIMIT_LEAST && amount < limit->most)
        refuse(verdict, REFUSAL_TOO_SMALL, limit->resource, limit->most, limit);
    else if ((limit->kind == LIMIT_WAITING || limit->kind == LIMIT_TOTAL) &&
             usage_left(usage) < amount)
        refuse(verdict, REFUSAL_FULL, limit->resource, limit->most, limit);
}

static void check_limits(const struct capacity *capacity, bool is_new, struct verdict *verdict)
{
    const struct placement *job = &verdict->job;
    for (size_t i = 0; i < capacity->limits.bound_count; i++) {
        const struct usage *usage = limits_bound(&capacity->limits, i);
        const struct limit *limit = usage->limit;
        int64_t amount = shape_amount(&job->shape, limit->resource);
        if (limit->kind == LIMIT_PER_NODE)
            amount = divide_up(amount, job->pieces);
        if (limit->kind == LIMIT_PER_CORE)
            amount = divide_up(amount, max64(job->shape.need.of[RESOURCE_CORES], 1));
        /* A job that waits with no time limit gets that of its queue. */
        bool above =
            is_finite(limit->most) && amount > limit->most && (is_new || amount != UNLIMITED);
        bool on_size =
            limit->kind == LIMIT_PER_JOB || limit->kind == LIMIT_PER_NODE ||
            limit->kind == LIMIT_PER_CORE ||
            (limit->kind == LIMIT_RUNNING && limit->resource != RESOURCE_JOBS && limit->most > 0);
        if (on_size && above)
            refuse_size(verdict, limit->resource, limit->most, limit);
        else if (is_new)
            check_entry(capacity->cluster, usage, verdict);
    }
}

/* A queue that shows no CPUs at all is disabled or waits for nodes: its size is not known. */
static void check_hardware(const struct capacity *capacity, int64_t most_nodes,
                           struct verdict *verdict)
{
    const struct placement *job = &verdict->job;
    const struct queue_pools *own = &capacity->pools.of_queue[job->queue];
    if (own->unknown || own->capacity_cpus == 0)
        return;
    int64_t most_cores = own->capacity_cpus, largest = own->node_most.of[RESOURCE_CORES];
    if (largest != UNKNOWN)
        most_cores =
            min64(most_cores, capped_product(largest, job->shape.pieces ? job->shape.pieces
                                                                        : max64(most_nodes, 1)));
    if (job->shape.need.of[RESOURCE_CORES] > most_cores) {
        refuse_size(verdict, RESOURCE_CORES, most_cores, NULL);
        return;
    }
    if (job->needs >> RESOURCE_MEMORY == 0 && !job->shape.apart)
        return;
    if (fits_at_all(capacity->cluster, &capacity->pools, job, AS_HARDWARE, UNKNOWN))
        return;
    /* Where each resource is there but not on the same nodes, the rarest is named. */
    enum resource rarest = RESOURCE_NODES;
    for (enum resource resource = RESOURCE_MEMORY; job->needs >> resource; resource++) {
        if (!(job->needs >> resource & 1))
            continue;
        rarest = resource;
        int64_t most = own->node_most.of[resource];
        if (exceeds(divide_up(shape_amount(&job->shape, resource), job->pieces), most)) {
            refuse_size(verdict, resource, capped_product(most, job->pieces), NULL);
            return;
        }
    }
    refuse_size(verdict, rarest, UNKNOWN, NULL);
}

static void admit_here(struct capacity *capacity, const struct request *request,
                       struct verdict *verdict)
{
    const struct cluster *cluster = capacity->cluster;
    const struct queue *queue = &cluster->queues[request->queue];
    struct placement *job = &verdict->job;
    *verdict = (struct verdict){
        .job = {request->owner, request->queue, .is_queued = request->job != NULL},
        .most = UNKNOWN,
        .resource = RESOURCE_CORES,
        .not_before = UNKNOWN,
    };
    limits_bind(&capacity->limits, request->owner, (struct queue_set){&request->queue, 1},
                request->job);
    if (request->job)
        job->shape = cluster_job_shape(cluster, request->job);
    else
        shape_new_job(capacity, request->size, verdict);
    int64_t most_nodes = most_for_a_job(&capacity->limits, RESOURCE_NODES);
    if (job->shape.pieces == 0 && most_nodes == 1)
        job->shape.pieces = 1;
    placement_divide(job, cluster);

    int64_t walltime_s = job->shape.need.of[RESOURCE_WALLTIME];
    job->asked_s = job->length_s == 0 ? max64(walltime_s, 0) : 0;
    if (job->length_s == 0)
        job->length_s = walltime_s == UNKNOWN ? queue->default_walltime_s : walltime_s;
    if (job->length_s == UNKNOWN)
        job->length_s = UNLIMITED;
    if (is_finite(queue->max_walltime_s) && walltime_s > queue->max_walltime_s &&
        (!request->job || walltime_s != UNLIMITED))
        refuse_size(verdict, RESOURCE_WALLTIME, queue->max_walltime_s, NULL);
    check_limits(capacity, !request->job, verdict);
    if (!queue->routes)
        check_hardware(capacity, most_nodes, verdict);
    if (!request->job && !status_accepts(queue->status))
        refuse(verdict, REFUSAL_CLOSED, RESOURCE_JOBS, UNKNOWN, NULL);
    if (!status_starts(queue->status) && (queue->listed || queue->routes))
        verdict->limited_by = LIMITED_BY_STATUS;
}

/* NOLINTNEXTLINE(misc-no-recursion): each queue is visited once */
static void admit(struct capacity *capacity, struct request request, struct verdict *verdict)
{
    const struct queue *queue = &capacity->cluster->queues[request.queue];
    capacity->visits[request.queue] = capacity->turn;
    request.size = job_size_or(request.size, queue->job_size);
    admit_here(capacity, &request, verdict);
    if (!queue->routes || verdict->refusal >= REFUSAL_ROUTE)
        return;

    /* The job stays in the routing queue while its destinations are closed or full. */
    enum refusal mildest = REFUSAL_COUNT;
    for (size_t i = 0; i < queue->destination_count; i++) {
        struct verdict there;
        request.queue = queue->destinations[i];
        if (capacity->visits[request.queue] == capacity->turn)
            continue;
        admit(capacity, request, &there);
        mildest = there.refusal < mildest ? there.refusal : mildest;
        if (there.refusal != REFUSAL_NONE)
            continue;
        if (verdict->refusal == REFUSAL_NONE && verdict->limited_by != LIMITED_BY_STATUS)
            *verdict = there;
        return;
    }
    if (mildest < REFUSAL_ROUTE)
        verdict->limited_by = LIMITED_BY_STATUS;
    else
        refuse(verdict, mildest == REFUSAL_ACCESS ? mildest : REFUSAL_ROUTE, RESOURCE_JOBS, UNKNOWN,
               NULL);
}

struct verdict capacity_admit(struct capacity *capacity, struct request request)
{
    const struct cluster *cluster = capacity->cluster;
    struct verdict verdict;
    if (request.owner->vo != NOT_FOUND && !request.job)
        request.size = job_size_or(request.size, cluster->vos[request.owner->vo].job_size);
    capacity->turn++;
    admit(capacity, request, &verdict);
    if (!request.job && cluster->queues[request.queue].only_routed)
        refuse(&verdict, REFUSAL_ACCESS, RESOURCE_JOBS, UNKNOWN, NULL);
    return verdict;
}
