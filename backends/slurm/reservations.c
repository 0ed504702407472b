/* What keeps nodes from new jobs for a stretch of time: `scontrol show reservation`, and the nodes
 * that the scheduler keeps for waiting jobs. */
#include <stdlib.h>
#include <time.h>

#include "backends/slurm/slurm.h"
#include "model/tasks.h"

#define RESERVATIONS_LIMIT 100000

/* clang-format off */
#define KEYS(X) \
    X(StartTime) X(EndTime) X(Nodes) X(Flags) X(TRES) X(Users) X(Groups) X(Accounts) X(QOS) X(State)
/* clang-format on */

SLURM_KEYS(KEYS);

static int read_reservation(void *context, char *line, struct error *err)
{
    struct slurm *slurm = context;
    slurm->knows_reservations |= text_starts_with(line, "No reservations");
    if (!text_starts_with(line, "ReservationName="))
        return 0;
    if (slurm->reservation_count == RESERVATIONS_LIMIT)
        return fail(err, "more than the limit of %d reservations", RESERVATIONS_LIMIT);
    slurm->knows_reservations = true;
    *APPEND(slurm->reservations, slurm->reservation_count) = arena_strdup(&slurm->arena, line);
    return 0;
}

static int check_not_empty(void *context, struct error *err)
{
    return ((struct slurm *)context)->knows_reservations ? 0 : fail(err, "the answer has no list");
}

struct command slurm_reservations_command(struct slurm *slurm)
{
    static const char *const argv[] = {"scontrol", "--oneliner", "show", "reservation", NULL};
    static const char *const environment[] = {"SLURM_TIME_FORMAT=standard", NULL};
    return (struct command){.argv = argv,
                            .environment = environment,
                            .need = COMMAND_OPTIONAL,
                            .on_line = read_reservation,
                            .on_end = check_not_empty,
                            .context = slurm};
}

static int read_time(const struct slurm *slurm, const char *text, int64_t *time, struct error *err)
{
    struct tm date = {0};
    if (!strptime(text, "%Y-%m-%dT%H:%M:%S", &date))
        return slurm_time(text, time, err);
    *time = max64(runner_epoch(slurm->query->runner, date), 0);
    return 0;
}

/* Those whom a list such as "a,b" or "-a,-b" admits, or else those whom it does not. */
static uint32_t set_by_list(struct slurm *slurm, enum holder holder, const char *list,
                            bool admitted, uint32_t within)
{
    char *names = xstrdup(list);
    struct owner_term *terms = NULL;
    size_t count = 0;
    for (char *cursor = names, *name; (name = text_next_word(&cursor, ","));)
        *APPEND(terms, count) =
            (struct owner_term){holder, name + (*name == '-'), (*name == '-') == admitted};
    uint32_t set = cluster_owner_set(slurm->cluster, terms, count, within);
    free(terms);
    free(names);
    return set;
}

/* The owners whom it keeps out, as sets that do not overlap. Only a magnetic reservation that has
 * begun takes jobs that do not name it: from those whom each of its lists admits. */
static size_t find_outsiders(struct slurm *slurm, char *const *field, bool has_begun,
                             uint32_t *sets)
{
    static const struct {
        enum key key;
        enum holder holder;
    } lists[] = {{Users, HOLDER_USER},
                 {Groups, HOLDER_ANY_GROUP},
                 {Accounts, HOLDER_ACCOUNT},
                 {QOS, HOLDER_QOS}};
    size_t count = 0;
    uint32_t admitted = EVERYONE;
    for (size_t i = 0; has_begun && slurm_lists(field[Flags], "MAGNETIC") && i < COUNT_OF(lists);
         i++) {
        const char *list = field[lists[i].key];
        if (slurm_is_none(list))
            continue;
        sets[count++] = set_by_list(slurm, lists[i].holder, list, false, admitted);
        admitted = set_by_list(slurm, lists[i].holder, list, true, admitted);
    }
    if (count == 0)
        sets[count++] = EVERYONE;
    return count;
}

/* By number of node, the CPUs of the jobs that run in a reservation. For the caller to free. */
static int64_t *count_reserved_use(struct slurm *slurm, struct error *err)
{
    size_t known = slurm->node_names.count;
    int64_t *cpus = xcalloc(known + 1, sizeof *cpus);
    for (size_t i = 0; i < slurm->place_count; i++) {
        const struct job *job = &slurm->cluster->jobs[slurm->places[i].job];
        uint32_t *nodes;
        size_t count;
        if (!slurm->places[i].in_reservation || job->state != JOB_RUNNING)
            continue;
        if (slurm_list_nodes(slurm, slurm->places[i].nodes, &nodes, &count, err) < 0) {
            free(cpus);
            return NULL;
        }
        for (size_t nth = 0; nth < count; nth++)
            cpus[min64(nodes[nth], (int64_t)known)] += job->cores / (int64_t)count;
        free(nodes);
    }
    return cpus;
}

/* Of a reservation of cores, each node has " NodeName=wn1 CoreIDs=0-3,8". 22.05 leaves that out if
 * there is only one. UNLIMITED for the whole node. */
static int64_t reserved_cpus(const struct slurm *slurm, const char *line, uint32_t number,
                             int64_t of_only_node)
{
    const struct slurm_node *node = &slurm->nodes[number];
    int64_t cpus = of_only_node == UNKNOWN ? UNLIMITED : of_only_node;
    if (strstr(line, " CoreIDs=")) {
        char *key = xasprintf(" NodeName=%s CoreIDs=", slurm->node_names.items[number].text);
        const char *found = strstr(line, key), *start = found ? found + strlen(key) : "";
        char *list = xstrndup(start, strcspn(start, " "));
        uint32_t cores;
        if (count_indices(list, -1, &cores))
            cpus = cores * max64(node->threads, 1);
        free(list);
        free(key);
    }
    return cpus < node->cpus - node->system_cpus ? cpus : UNLIMITED;
}

static int add_reservation(struct slurm *slurm, const char *line, int64_t *in_use,
                           struct error *err)
{
    struct cluster *cluster = slurm->cluster;
    char *field[KEY_COUNT];
    slurm_pick(arena_strdup(&slurm->arena, line), keys, KEY_COUNT, field);
    struct node_rule rule = {NODE_RESERVES, RESOURCE_CORES, .queues = ALL_QUEUES};
    uint32_t *nodes, outsiders[KEY_COUNT];
    size_t count;
    if (read_time(slurm, field[StartTime], &rule.from, err) < 0 ||
        read_time(slurm, field[EndTime], &rule.until, err) < 0 ||
        slurm_list_nodes(slurm, field[Nodes], &nodes, &count, err) < 0)
        return -1;
    bool is_active = text_equal(field[State], "ACTIVE"); /* by the controller's clock */
    if (is_active)
        rule.from = min64(rule.from, cluster->now);
    /* One that floats stays as far ahead for ever. */
    if (slurm_lists(field[Flags], "TIME_FLOAT") || (is_active && rule.until <= cluster->now))
        rule.until = UNKNOWN;
    bool has_begun = rule.from <= cluster->now;
    size_t set_count = find_outsiders(slurm, field, has_begun, outsiders);
    for (size_t i = 0; i < count; i++) {
        uint32_t index = slurm->nodes[nodes[i]].index;
        if (index == NOT_FOUND)
            continue;
        rule.amount = reserved_cpus(slurm, line, nodes[i],
                                    count == 1 ? slurm_amount_in(field[TRES], "cpu") : UNKNOWN);
        if (rule.amount != UNLIMITED && has_begun) { /* its jobs' CPUs are not free anyway */
            int64_t used = min64(rule.amount, in_use[nodes[i]]);
            rule.amount -= used;
            in_use[nodes[i]] -= used;
        }
        for (size_t set = 0; set < set_count; set++) {
            rule.among = outsiders[set];
            cluster_add_node_rule(cluster, index, rule);
        }
    }
    free(nodes);
    return 0;
}

int slurm_describe_reservations(struct slurm *slurm, struct error *err)
{
    int64_t *in_use = count_reserved_use(slurm, err);
    int result = in_use ? 0 : -1;
    for (size_t i = 0; result == 0 && i < slurm->reservation_count; i++)
        result = add_reservation(slurm, slurm->reservations[i], in_use, err);
    free(in_use);
    cluster_note_policy(slurm->cluster, POLICY_READ, "reservations");
    return result < 0 ? fail_within(err, "scontrol show reservation") : 0;
}

struct plan {
    int64_t tier, from, until;
    const char *nodes;
};

static int compare_plans(const void *left, const void *right)
{
    const struct plan *a = left, *b = right;
    if (a->tier != b->tier)
        return a->tier > b->tier ? -1 : 1;
    return a->from != b->from ? a->from < b->from ? -1 : 1
                              : (a->until < b->until) - (a->until > b->until);
}

static int64_t tier_of(const struct cluster *cluster, const struct job *job)
{
    const struct queue_set *set = &cluster->queue_sets[job->queues];
    int64_t tier = UNKNOWN;
    for (size_t i = 0; i < set->count; i++)
        tier = max64(tier, cluster->queues[set->members[i]].priority);
    return tier;
}

/* A plan binds no job of a higher PriorityTier. */
static uint32_t queues_up_to(struct cluster *cluster, int64_t tier)
{
    uint32_t *members = NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < cluster->queue_count; i++)
        if (cluster->queues[i].priority <= tier)
            *APPEND(members, count) = i;
    uint32_t set = cluster_queue_set(cluster, members, count);
    free(members);
    return set;
}

static struct plan *list_plans(const struct slurm *slurm, size_t *count)
{
    const struct cluster *cluster = slurm->cluster;
    struct plan *plans = NULL;
    *count = 0;
    for (size_t i = 0; i < slurm->place_count; i++) {
        const struct job *job = &cluster->jobs[slurm->places[i].job];
        if (job->state != JOB_QUEUED || job->blocked_by || job->start_time == UNKNOWN)
            continue;
        int64_t start = job->start_time;
        *APPEND(plans, *count) = (struct plan){
            tier_of(cluster, job), start - start % cluster->backfill_resolution_s,
            is_finite(job->walltime_s) ? capped_sum(max64(start, cluster->now), job->walltime_s)
                                       : UNKNOWN,
            slurm->places[i].nodes};
    }
    if (plans)
        qsort(plans, *count, sizeof *plans, compare_plans);
    return plans;
}

/* Backfill keeps whole nodes. For a job that would start now, only a node's first plan matters. */
static int add_backfill_plans(struct slurm *slurm, struct error *err)
{
    size_t plan_count;
    struct plan *plans = list_plans(slurm, &plan_count);
    int64_t *first = xcalloc(slurm->cluster->node_count, sizeof *first);
    struct node_rule rule = {NODE_PLANS, RESOURCE_CORES, .amount = UNLIMITED};
    int result = 0;
    for (size_t i = 0; result == 0 && i < plan_count; i++) {
        uint32_t *nodes = NULL;
        size_t count = 0;
        if (i == 0 || plans[i].tier != plans[i - 1].tier)
            rule.queues = queues_up_to(slurm->cluster, plans[i].tier);
        rule.from = plans[i].from;
        rule.until = plans[i].until;
        result = slurm_list_nodes(slurm, plans[i].nodes, &nodes, &count, err);
        for (size_t nth = 0; nth < count; nth++) {
            uint32_t index = slurm->nodes[nodes[nth]].index;
            if (index == NOT_FOUND || (first[index] && first[index] <= rule.from))
                continue;
            first[index] = rule.from;
            cluster_add_node_rule(slurm->cluster, index, rule);
        }
        free(nodes);
    }
    free(first);
    free(plans);
    return result < 0 ? fail_within(err, "squeue") : 0;
}

/* Without backfill, a job that waits for resources keeps all the nodes of its partitions. */
static void add_strict_order(struct cluster *cluster)
{
    bool *is_kept = xcalloc(cluster->queue_count, sizeof *is_kept);
    uint32_t reason = intern_find(&cluster->reasons, "Resources");
    for (const struct job *job = cluster->jobs; job != END_OF(cluster->jobs, cluster->job_count);
         job++) {
        const struct queue_set *set = &cluster->queue_sets[job->queues];
        for (size_t i = 0; job->state == JOB_QUEUED && job->reason == reason && i < set->count; i++)
            is_kept[set->members[i]] = true;
    }
    for (uint32_t queue = 0; queue < cluster->queue_count; queue++) {
        if (!is_kept[queue])
            continue;
        struct node_rule rule = {NODE_PLANS,
                                 RESOURCE_CORES,
                                 UNLIMITED,
                                 queues_up_to(cluster, cluster->queues[queue].priority),
                                 .from = cluster->now,
                                 .until = UNKNOWN};
        for (uint32_t node = 0; node < cluster->node_count; node++)
            if (cluster_set_holds(cluster, cluster->nodes[node].queues, queue))
                cluster_add_node_rule(cluster, node, rule);
    }
    free(is_kept);
}

int slurm_describe_plans(struct slurm *slurm, struct error *err)
{
    slurm->cluster->knows |= KNOWS_PLANS;
    cluster_note_policy(slurm->cluster, POLICY_READ, "the nodes that are kept for waiting jobs");
    if (!slurm->config.lacks_backfill)
        return add_backfill_plans(slurm, err);
    add_strict_order(slurm->cluster);
    return 0;
}
