/* Reads condor_status's slots. A machine is a node, and each of its partitionable or static slots a
 * part of that, with the rules that its START gives. */
#include <stdlib.h>
#include <strings.h>

#include "backends/condor/match.h"
#include "base/number.h"
#include "base/text.h"

#define UPDATE_INTERVAL_S 300
#define LEAST_SILENCE_S 60
#define MEMORY_STEP_MB 128 /* MODIFY_REQUEST_EXPR_REQUESTMEMORY as it comes */

enum column {
    MACHINE,
    SLOT_TYPE,
    STATE,
    ACTIVITY,
    CPUS,
    MEMORY,
    CLOSED,
    OLD_COLUMN_COUNT,
    NAME = OLD_COLUMN_COUNT,
    DISK,
    GPUS,
    GPU_TYPE,
    ARCH,
    OPSYS,
    WEIGHT,
    HEARD,
    CHANGED,
    OFFLINE,
    ABSENT,
    BACKFILL,
    DRAIN_REASON,
    LIMITS,
    START,
    COLUMN_COUNT,
};

enum slot_use {
    SLOT_FREE,
    SLOT_TAKEN,
    SLOT_CLOSED,
};

/* Of a machine's slots, only those count that are the most alive. */
enum presence {
    PRESENT,
    SILENT,
    HIBERNATING,
    LOST,
};

struct slot {
    uint32_t machine, part; /* numbers in `names`; a dynamic slot has its parent's part */
    uint32_t start;         /* number in `starts`, or NOT_FOUND if it is true */
    enum slot_use use;
    enum presence presence;
    bool is_dynamic, is_static;
    int64_t cpus, memory_mb, disk_mb, gpus, heard, changed;
    const char *gpu_type, *arch, *opsys, *reason;
};

struct condor_slots {
    struct condor_rows rows;
    struct intern_table names, words;
    struct intern_table starts; /* ads that hold Start, and what it refers to */
    struct start {
        bool judged, closed;
        uint32_t rules;
    } * judged; /* of each of those */
    struct slot *items;
    size_t count;
    bool weighs_more, weighs_otherwise; /* than one; than its CPUs */
};

static const char *keep(struct condor_slots *slots, const char *field)
{
    const char *text = condor_text(field);
    uint32_t number = *text ? intern_add(&slots->words, text) : NOT_FOUND;
    return *text ? slots->words.items[number].text : "";
}

static enum slot_use use_of(const struct condor_pool *pool, char *const *field)
{
    /* A drain may have a START of its own, and work in the state Backfill yields to any job. */
    bool drains = text_equal(field[STATE], "Drained");
    if (text_listed(field[STATE], WORDS("Unclaimed", "Backfill")) ||
        (drains && pool->has_policy && text_equal(field[ACTIVITY], "Retiring")))
        return text_equal(field[CLOSED], "true") ? SLOT_CLOSED : SLOT_FREE;
    if (drains || text_equal(field[STATE], "Owner"))
        return SLOT_CLOSED;
    if (!text_listed(field[STATE], WORDS("Claimed", "Matched", "Preempting")))
        warnings_add(pool->query->warnings,
                     "condor_status: slots in the unknown state '%.40s' count as in use",
                     field[STATE]);
    return SLOT_TAKEN;
}

/* Slots that differ in nothing that Start refers to are judged once. */
static uint32_t note_start(struct condor_slots *slots, char *text)
{
    if (text_equal(text, "true"))
        return NOT_FOUND;
    struct classad ad;
    struct buffer key = {0};
    if (classad_parse(text, "Start", &ad)) {
        buffer_add_char(&key, '[');
        for (size_t i = 0; i < ad.count; i++)
            buffer_printf(&key, "%s=%s;", ad.attributes[i].name, ad.attributes[i].expression);
        buffer_add_char(&key, ']');
    }
    uint32_t number = intern_add(&slots->starts, buffer_text(&key));
    buffer_free(&key);
    free(ad.attributes);
    return number;
}

/* slot1_5@host is carved from slot1@host. */
static const char *parent_of(char *name)
{
    char *host = name + strcspn(name, "@"), *mark = memrchr(name, '_', (size_t)(host - name));
    if (mark)
        memmove(mark, host, strlen(host) + 1);
    return name;
}

static int64_t amount_of(const char *text, int64_t otherwise)
{
    int64_t amount = condor_count(text);
    return amount == UNKNOWN ? otherwise : min64(amount, AMOUNT_LIMIT);
}

static void read_policy(struct condor_pool *pool, struct slot *slot, char **field)
{
    struct condor_slots *slots = pool->slots;
    slot->part = intern_add(&slots->names, slot->is_dynamic ? parent_of(field[NAME]) : field[NAME]);
    slot->start = note_start(slots, field[START]);
    slot->presence = text_equal(field[ABSENT], "true")    ? LOST
                     : text_equal(field[OFFLINE], "true") ? HIBERNATING
                                                          : PRESENT;
    slot->disk_mb = amount_of(field[DISK], AMOUNT_LIMIT) / 1024;
    slot->gpus = amount_of(field[GPUS], 0);
    slot->heard = amount_of(field[HEARD], UNKNOWN);
    slot->changed = amount_of(field[CHANGED], UNLIMITED);
    slot->gpu_type = keep(slots, field[GPU_TYPE]);
    slot->arch = keep(slots, condor_lower(field[ARCH]));
    slot->opsys = keep(slots, field[OPSYS]);
    slot->reason = keep(slots, field[DRAIN_REASON]);

    pool->last_heard = max64(pool->last_heard, slot->heard);
    double weight;
    if (parse_real(field[WEIGHT], &weight)) {
        slots->weighs_more |= weight != 1;
        slots->weighs_otherwise |= weight != (double)slot->cpus;
    }
    if (slot->use == SLOT_TAKEN && slot->presence == PRESENT)
        condor_note_limits(pool, condor_text(field[LIMITS]), true);
}

static int read_slot(void *context, char *line, struct error *err)
{
    struct condor_pool *pool = context;
    struct condor_slots *slots = pool->slots;
    char *field[COLUMN_COUNT];
    int result = condor_split_row(&slots->rows, line, field,
                                  pool->has_policy ? COLUMN_COUNT : OLD_COLUMN_COUNT, err);
    if (result <= 0)
        return result;
    int64_t cpus = condor_count(field[CPUS]), memory = condor_count(field[MEMORY]);
    if (cpus == UNKNOWN || cpus > CORES_LIMIT)
        return fail(err, "bad CPU count '%.40s' of %.80s", field[CPUS], field[MACHINE]);
    pool->slot_count++;
    if (pool->has_policy && text_equal(field[BACKFILL], "true")) /* other slots' CPUs once more */
        return 0;

    uint32_t machine = intern_add(&slots->names, field[MACHINE]);
    bool is_dynamic = text_equal(field[SLOT_TYPE], "Dynamic");
    bool is_static = !is_dynamic && !text_equal(field[SLOT_TYPE], "Partitionable");
    struct slot *slot = APPEND(slots->items, slots->count);
    *slot = (struct slot){
        .machine = machine,
        .part = is_static ? NOT_FOUND : machine,
        .start = NOT_FOUND,
        .use = use_of(pool, field),
        .is_dynamic = is_dynamic,
        .is_static = is_static,
        .cpus = cpus,
        .memory_mb = memory > INT32_MAX ? UNKNOWN : memory,
        .gpus = UNKNOWN,
        .heard = UNKNOWN,
        .changed = UNLIMITED,
        .gpu_type = "",
        .arch = "",
        .opsys = "",
        .reason = "",
    };
    if (pool->has_policy)
        read_policy(pool, slot, field);
    return 0;
}

struct command condor_slots_command(struct condor_pool *pool)
{
    static const char *const old_argv[] = {"condor_status",   "-af:t",    "Machine", "SlotType",
                                           "State",           "Activity", "Cpus",    "Memory",
                                           "Start =?= false", NULL};
    static const char gpu_type[] = CONDOR_TEXT("GPUs_DeviceName ?: CUDADeviceName");
    /* It is shutting down, drains or is broken. */
    static const char closed[] =
        "substr(unparse(Requirements), 0, 5) == \"false\" || isString(Requirements)";
    static const char reason[] = CONDOR_TEXT("DrainReason");
    static const char limits[] = CONDOR_TEXT("ConcurrencyLimits");
    /* The collector sends the attributes that are named, and all that they refer to. */
    static const char start[] = "DynamicSlot =?= true || unparse(Start) == \"true\" ? true : "
                                "regexps(\"^[ -~]{1,65000}\\z\", string(MY), \"\\0\")";
    /* It lists absent machines only if the constraint speaks of them. */
    static const char *const argv[] = {"condor_status",
                                       "-constraint",
                                       "Absent =?= true || true",
                                       "-af:t",
                                       "Machine",
                                       "SlotType",
                                       "State",
                                       "Activity",
                                       "Cpus",
                                       "Memory",
                                       closed,
                                       "Name",
                                       "Disk",
                                       "GPUs",
                                       gpu_type,
                                       "Arch",
                                       "OpSys",
                                       "real(SlotWeight)",
                                       "LastHeardFrom",
                                       "NumDynamicSlotsTime ?: EnteredCurrentState",
                                       "Offline",
                                       "Absent",
                                       "BackfillSlot",
                                       reason,
                                       limits,
                                       start,
                                       NULL};
    pool->slots = xcalloc(1, sizeof *pool->slots);
    return (struct command){
        .argv = pool->has_policy ? argv : old_argv, .on_line = read_slot, .context = pool};
}

static uint32_t add_rules(struct cluster *cluster, uint32_t rules,
                          const struct admission *admission)
{
    struct node_rule rule = {.kind = NODE_REFUSES,
                             .resource = RESOURCE_CORES,
                             .queues = ALL_QUEUES,
                             .among = admission->among,
                             .new_jobs_only = !admission->exact};
    if (admission->result == MATCH_UNKNOWN) {
        rule.kind = NODE_LEAVES;
        rule.amount = UNKNOWN;
        rule.new_jobs_only = true;
    }
    if (admission->result != MATCH_YES)
        return cluster_extend_rules(cluster, rules, rule);
    for (; rule.resource <= RESOURCE_GPUS; rule.resource++) {
        rule.kind = NODE_DEMANDS;
        if ((rule.amount = admission->least[rule.resource]) > 0)
            rules = cluster_extend_rules(cluster, rules, rule);
        rule.kind = NODE_ALLOWS;
        if ((rule.amount = admission->most[rule.resource]) != UNLIMITED)
            rules = cluster_extend_rules(cluster, rules, rule);
    }
    return rules;
}

static void note_start_policy(struct cluster *cluster, const struct match *match, const char *text)
{
    if (match->undecided)
        cluster_note_policy(
            cluster, POLICY_UNJUDGED,
            "START cannot be evaluated for a new job, so the free slots are unknown "
            "while such a machine has room: %.300s",
            text);
    else if (*match->assumed && !match->closed)
        cluster_note_policy(cluster, POLICY_READ, "START, for jobs that have no %s: %.300s",
                            match->assumed, text);
    else if (!match->closed)
        cluster_note_policy(cluster, POLICY_READ, "START: %.300s", text);
}

static struct start judge_start(struct condor_pool *pool, struct matcher *matcher, uint32_t number)
{
    struct start *start = &pool->slots->judged[number];
    if (start->judged)
        return *start;
    struct classad ad;
    char *text = xstrdup(pool->slots->starts.items[number].text);
    bool parsed = classad_parse(text, "Start", &ad);
    struct match match = matcher_judge(matcher, parsed ? &ad : NULL, "MY.Start");
    *start = (struct start){true, match.closed, 0};
    for (size_t i = 0; !match.closed && i < match.count; i++)
        start->rules = add_rules(pool->cluster, start->rules, &match.admissions[i]);
    note_start_policy(pool->cluster, &match, ad.count ? ad.attributes[0].expression : "unreadable");
    free(match.admissions);
    free(ad.attributes);
    free(text);
    return *start;
}

static bool differs(const char *of_slot, const char *of_schedd)
{
    return *of_slot && *of_schedd && strcasecmp(of_slot, of_schedd) != 0;
}

static void add_slot(const struct condor_pool *pool, const struct slot *slot, int64_t *sums)
{
    sums[RESOURCE_CORES] += slot->cpus;
    sums[RESOURCE_MEMORY] = sum_if_known(sums[RESOURCE_MEMORY], slot->memory_mb);
    sums[RESOURCE_GPUS] = sum_if_known(sums[RESOURCE_GPUS], slot->gpus);
    sums[pool->disk] += slot->disk_mb;
}

/* A partitionable slot, which shows what is left, and its dynamic slots; or a static one. */
static struct node part_of(struct condor_pool *pool, struct matcher *matcher,
                           const struct slot *first, const struct slot *end)
{
    struct cluster *cluster = pool->cluster;
    struct node part = node_of_cpus("", 0, 0);
    part.size = part.free = (struct resources){{UNLIMITED}};
    part.exclusive = first->is_static;
    const char *gpu_type = "";
    for (const struct slot *slot = first; slot != end; slot++) {
        add_slot(pool, slot, part.size.of);
        if (slot->use != SLOT_TAKEN)
            add_slot(pool, slot, part.free.of);
        gpu_type = *gpu_type ? gpu_type : slot->gpu_type;
    }
    enum resource type = *gpu_type && part.size.of[RESOURCE_GPUS] > 0
                             ? cluster_resource(cluster, gpu_type, NAMED_GPU_TYPE)
                             : RESOURCE_NONE;
    if (type != RESOURCE_NONE) {
        part.size.of[type] = part.size.of[RESOURCE_GPUS];
        part.free.of[type] = part.free.of[RESOURCE_GPUS];
    }

    struct start start = {0};
    if (first->start != NOT_FOUND && first->use != SLOT_CLOSED && first->presence == PRESENT)
        start = judge_start(pool, matcher, first->start);
    part.rules = start.rules;
    /* condor_submit asks for its own platform, unless the job names one. */
    if (differs(first->arch, condor_knob(&pool->schedd_knobs, "ARCH")) ||
        differs(first->opsys, condor_knob(&pool->schedd_knobs, "OPSYS")))
        part.rules = add_rules(cluster, part.rules, &(struct admission){.result = MATCH_NO});
    bool closed = first->use == SLOT_CLOSED || start.closed;
    int64_t cpus = part.size.of[RESOURCE_CORES], busy = cpus - part.free.of[RESOURCE_CORES];
    part.availability = first->presence != PRESENT ? NODE_ABSENT
                        : closed                   ? NODE_DRAINING
                                                   : NODE_OPEN;
    part.total_cpus = first->presence != PRESENT ? 0 : closed ? busy : cpus;

    if (part.availability == NODE_OPEN && !part.rules &&
        node_free(cluster, &part, RESOURCE_CORES) &&
        first->changed < pool->last_heard - condor_settle_s(pool) &&
        part.free.of[RESOURCE_MEMORY] > pool->unwanted.of[RESOURCE_MEMORY])
        pool->unwanted = part.free;
    return part;
}

/* The node as the figures count it. */
static struct node sum_parts(const struct cluster *cluster, const struct node *parts, size_t count)
{
    struct node node = parts[0];
    node.size = node.free = (struct resources){{UNLIMITED}};
    node.total_cpus = 0;
    node.rules = 0;
    node.exclusive = false;
    for (size_t i = 0; i < count; i++)
        if (parts[i].availability < node.availability)
            node.availability = parts[i].availability;
    for (const struct node *part = parts; part != parts + count; part++) {
        node.total_cpus += part->total_cpus;
        for (enum resource kind = RESOURCE_CORES; kind < cluster->resource_count; kind++) {
            int64_t left = node.availability == NODE_OPEN ? node_free(cluster, part, kind)
                                                          : part->free.of[kind];
            node.size.of[kind] = sum_if_known(node.size.of[kind], part->size.of[kind]);
            node.free.of[kind] = sum_if_known(node.free.of[kind], left);
        }
    }
    return node;
}

static void set_state(struct node *node, const struct slot *slot, const struct node *parts,
                      size_t count)
{
    static const char *const absences[] = {
        [SILENT] = "no longer reports", [HIBERNATING] = "hibernating", [LOST] = "absent"};
    int64_t idle = 0, closed = 0;
    for (size_t i = 0; i < count; i++)
        *(parts[i].availability == NODE_OPEN ? &idle : &closed) += parts[i].free.of[RESOURCE_CORES];
    node->platform = slot->arch;
    node->reason = slot->reason;
    node->state = node_state_by_use(node->total_cpus - idle, node->total_cpus);
    if (slot->presence != PRESENT) {
        node->state = slot->presence == HIBERNATING ? NODE_OFFLINE : NODE_DOWN;
        node->reason = absences[slot->presence];
    } else if (node->availability == NODE_DRAINING || (closed > 0 && idle == 0)) {
        node->state = NODE_OFFLINE;
    }
}

static void add_machine(struct condor_pool *pool, struct matcher *matcher, uint32_t queues,
                        const struct slot *first, const struct slot *end)
{
    struct node *parts = NULL;
    size_t count = 0;
    for (const struct slot *slot = first, *next; slot != end && slot->presence == first->presence;
         slot = next) {
        for (next = slot + 1; next != end && next->is_dynamic && next->part == slot->part &&
                              next->presence == slot->presence;)
            next++;
        struct node part = part_of(pool, matcher, slot, next);
        part.queues = queues;
        part.state =
            node_state_by_use(part.total_cpus - part.free.of[RESOURCE_CORES], part.total_cpus);
        *APPEND(parts, count) = part;
    }
    struct node node = count == 1 ? parts[0] : sum_parts(pool->cluster, parts, count);
    node.name = pool->slots->names.items[first->machine].text;
    set_state(&node, first, parts, count);
    uint32_t index = cluster_add_node(pool->cluster, &node);
    if (count > 1)
        cluster_divide_node(pool->cluster, index, parts, count);
    free(parts);
}

static int compare_slots(const void *left, const void *right)
{
    const struct slot *a = left, *b = right;
    const int64_t differences[] = {(int64_t)a->machine - b->machine,
                                   (int64_t)a->presence - b->presence, (int64_t)a->part - b->part,
                                   a->is_dynamic - b->is_dynamic};
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (differences[i])
            return differences[i] < 0 ? -1 : 1;
    return 0;
}

/* A dead startd's ads stay until they expire. One lost update is no death. */
static void find_silent(const struct condor_pool *pool)
{
    int64_t interval_s =
        condor_number(condor_knob(&pool->schedd_knobs, "UPDATE_INTERVAL"), UPDATE_INTERVAL_S);
    int64_t oldest = pool->last_heard - max64(interval_s * 5 / 2, LEAST_SILENCE_S);
    for (size_t i = 0; i < pool->slots->count; i++) {
        struct slot *slot = &pool->slots->items[i];
        if (slot->presence == PRESENT && slot->heard != UNKNOWN && slot->heard < oldest)
            slot->presence = SILENT;
    }
}

/* The commonest size of the machines that take jobs. */
static int64_t usual_cpus(const struct cluster *cluster)
{
    struct intern_table sizes = {0};
    size_t *counts = xcalloc(cluster->node_count, sizeof *counts), most = 0;
    int64_t usual = 0;
    for (size_t i = 0; i < cluster->node_count; i++) {
        const struct node *node = &cluster->nodes[i];
        size_t *count = &counts[intern_add_bytes(&sizes, &node->total_cpus, sizeof(int64_t))];
        if (node->availability == NODE_OPEN && ++*count > most) {
            most = *count;
            usual = node->total_cpus;
        }
    }
    free(counts);
    intern_free(&sizes);
    return min64(usual, CORES_LIMIT);
}

/* Gives the set of all queues. */
static uint32_t set_default_jobs(const struct condor_pool *pool)
{
    struct cluster *cluster = pool->cluster;
    uint32_t *members = xcalloc(cluster->queue_count, sizeof *members);
    for (uint32_t i = 0; i < cluster->queue_count; i++) {
        struct shape *job = &cluster->queues[i].default_job;
        job->pieces = 1;
        job->need.of[RESOURCE_MEMORY] = pool->has_policy ? pool->default_memory_mb : 0;
        job->need.of[pool->disk] = pool->has_policy ? divide_up(pool->default_disk_kb, 1024) : 0;
        members[i] = i;
    }
    uint32_t set = cluster_queue_set(cluster, members, cluster->queue_count);
    free(members);
    return set;
}

void condor_describe_slots(struct condor_pool *pool, struct matcher *matcher)
{
    struct condor_slots *slots = pool->slots;
    pool->disk = cluster_resource(pool->cluster, "disk", NAMED_ON_NODES);
    pool->weight = !slots->weighs_otherwise ? RESOURCE_CORES
                   : !slots->weighs_more    ? RESOURCE_JOBS
                                            : RESOURCE_NONE;
    pool->cluster->memory_step_mb = MEMORY_STEP_MB;
    uint32_t queues = set_default_jobs(pool);
    slots->judged = xcalloc(slots->starts.count, sizeof *slots->judged);
    find_silent(pool);
    if (slots->count > 0)
        qsort(slots->items, slots->count, sizeof *slots->items, compare_slots);
    for (size_t first = 0, end = 0; first < slots->count; first = end) {
        while (end < slots->count && slots->items[end].machine == slots->items[first].machine)
            end++;
        add_machine(pool, matcher, queues, &slots->items[first], slots->items + end);
    }
    pool->usual_cpus = usual_cpus(pool->cluster);
    cluster_sum_queue_cpus(pool->cluster);
    condor_rows_warn(&slots->rows, "condor_status", pool->query->warnings);
}

void condor_slots_free(struct condor_slots *slots)
{
    if (!slots)
        return;
    intern_free(&slots->names);
    intern_free(&slots->words);
    intern_free(&slots->starts);
    free(slots->judged);
    free(slots->items);
    free(slots);
}
