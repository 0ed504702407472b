#include "format/json.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"
#include "base/utf8.h"
#include "model/cluster.h"

#define UNLIMITED_TEXT "unlimited"

/* With valid text, jansson fails only for lack of memory. */
static void must(int result)
{
    if (result < 0)
        out_of_memory();
}

void json_put(json_t *object, const char *key, json_t *value)
{
    must(json_object_set_new_nocheck(object, key, value));
}

void json_push(json_t *array, json_t *value)
{
    must(json_array_append_new(array, value));
}

json_t *json_of_value(int64_t value)
{
    if (value == UNKNOWN)
        return json_null();
    return value == UNLIMITED ? json_string(UNLIMITED_TEXT) : json_integer(value);
}

json_t *json_of_text(const char *text)
{
    char *printable = utf8_printable(text);
    json_t *string = json_string(printable);
    free(printable);
    return string;
}

static json_t *object_of_figures(const char *name, const struct figures *figures, enum scope scope)
{
    json_t *object = json_object();
    if (name)
        json_put(object, "name", json_string(name));
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        int64_t value = figures->of[figure];
        bool is_status = figure == FIGURE_STATUS && value != UNKNOWN;
        if (figure_applies(figure, scope))
            json_put(object, figure_table[figure].name,
                     is_status ? json_string(status_names[value]) : json_of_value(value));
    }
    return object;
}

/* A snapshot's text, or null for "". */
static json_t *text_or_null(const char *text)
{
    return *text ? json_string(text) : json_null();
}

static json_t *array_of_gpus(struct gpu_counts gpus, bool with_free)
{
    json_t *array = json_array();
    for (size_t i = 0; i < gpus.count; i++) {
        json_t *object = json_pack("{so so}", "type", text_or_null(gpus.types[i].type), "total",
                                   json_of_value(gpus.types[i].total));
        if (with_free)
            json_put(object, "free", json_of_value(gpus.types[i].free));
        json_push(array, object);
    }
    return array;
}

static void put_slots(json_t *object, const char *why_no_slots, struct shorter_jobs shorter)
{
    json_put(object, "why_no_slots", text_or_null(why_no_slots));
    if (shorter.count == 0)
        return;
    json_t *steps = json_array();
    for (size_t i = 0; i < shorter.count; i++)
        json_push(steps, json_pack("{sI sI}", "walltime", (json_int_t)shorter.steps[i].walltime_s,
                                   "slots", (json_int_t)shorter.steps[i].slots));
    json_put(object, "shorter_jobs", steps);
}

static void put_elsewhere(json_t *object, struct counted_elsewhere elsewhere)
{
    if (elsewhere.jobs > 0)
        json_put(object, "counted_elsewhere",
                 json_pack("{sI sI}", "jobs", (json_int_t)elsewhere.jobs, "cores",
                           (json_int_t)elsewhere.cores));
}

static json_t *object_of_queue(const struct queue_view *view)
{
    json_t *queue = object_of_figures(view->name, &view->figures, SCOPE_QUEUE), *vos = json_array();
    json_put(queue, "gpus", array_of_gpus(view->gpus, true));
    put_slots(queue, view->why_no_slots, view->shorter_jobs);
    put_elsewhere(queue, view->elsewhere);
    for (const struct vo_view *vo = view->vos; vo != END_OF(view->vos, view->vo_count); vo++) {
        json_t *object = object_of_figures(vo->name, &vo->figures, SCOPE_VO);
        json_put(object, "refused", json_boolean(vo->refused));
        put_slots(object, vo->why_no_slots, vo->shorter_jobs);
        put_elsewhere(object, vo->elsewhere);
        json_push(vos, object);
    }
    json_put(queue, "vos", vos);
    return queue;
}

void json_put_hardware(json_t *object, const struct node_kind *kind)
{
    json_put(object, "cpus", json_of_value(kind->cpus));
    json_put(object, "memory", json_of_value(kind->memory_mb));
    json_put(object, "gpus",
             kind->gpus == UNKNOWN ? json_null() : array_of_gpus(kind->gpu_types, false));
    json_put(object, "platform", text_or_null(kind->platform));
}

static json_t *object_of_kind(const struct snapshot *snapshot, const struct node_kind *kind)
{
    json_t *object = json_object(), *queues = json_array();
    json_put(object, "nodes", json_integer(kind->nodes));
    json_put(object, "capacity_cpus", json_of_value(kind->capacity_cpus));
    json_put_hardware(object, kind);
    for (size_t i = 0; i < snapshot->queue_count; i++)
        if (kind->serves[i])
            json_push(queues, json_string(snapshot->queues[i].name));
    json_put(object, "queues", queues);
    return object;
}

json_t *json_of_heading(const struct snapshot *snapshot)
{
    json_t *cluster = object_of_figures(NULL, &snapshot->cluster, SCOPE_CLUSTER);
    json_t *kinds = json_array();
    json_put(cluster, "gpus", array_of_gpus(snapshot->gpus, true));
    for (size_t i = 0; i < snapshot->kind_count; i++)
        json_push(kinds, object_of_kind(snapshot, &snapshot->kinds[i]));
    return json_pack("{si sI ss ss ss? so so}", "version", JSON_FORMAT_VERSION, "time",
                     (json_int_t)snapshot->time, "scheduler", snapshot->scheduler, "product",
                     snapshot->product, "product_version", snapshot->version, "cluster", cluster,
                     "node_kinds", kinds);
}

json_t *json_of_snapshot(const struct snapshot *snapshot)
{
    json_t *document = json_of_heading(snapshot), *queues = json_array();
    for (size_t i = 0; i < snapshot->queue_count; i++)
        json_push(queues, object_of_queue(&snapshot->queues[i]));
    json_put(document, "queues", queues);
    return document;
}

static int add_chunk(const char *bytes, size_t length, void *out)
{
    buffer_add(out, bytes, length);
    return 0;
}

void json_add_document(struct buffer *out, json_t *document, size_t flags)
{
    must(json_dump_callback(document, add_chunk, out, flags));
    buffer_add_char(out, '\n');
    json_decref(document);
}

#define QUEUES_OPEN ",\"queues\":["
#define QUEUES_CLOSE "]}\n"

static bool begins(const char *bytes, const char *end, const char *prefix)
{
    return (size_t)(end - bytes) >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

void json_add_snapshot(struct buffer *out, json_t *heading, const struct snapshot *snapshot)
{
    buffer_add_char(out, '{');
    json_add_document(out, heading, JSON_COMPACT | JSON_EMBED);
    buffer_add_text(out, QUEUES_OPEN);
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        buffer_add_text(out, i ? "," : "");
        json_add_document(out, object_of_queue(&snapshot->queues[i]), JSON_COMPACT);
    }
    buffer_add_text(out, QUEUES_CLOSE);
}

json_t *json_load_heading(const char *bytes, size_t length, struct queue_lines *lines,
                          struct error *err)
{
    const char *newline = memchr(bytes, '\n', length), *end = bytes + length;
    struct buffer heading = {0};
    *lines = (struct queue_lines){0};
    if (newline && begins(newline + 1, end, QUEUES_OPEN)) {
        *lines = (struct queue_lines){newline + 1 + strlen(QUEUES_OPEN), end};
        buffer_add(&heading, bytes, (size_t)(lines->next - bytes));
        buffer_add_text(&heading, QUEUES_CLOSE);
    }
    json_error_t syntax;
    json_t *document = lines->next ? json_loadb(heading.bytes, heading.length, 0, &syntax)
                                   : json_loadb(bytes, length, 0, &syntax);
    if (!document)
        error_set(err, "it is damaged: %s", syntax.text);
    buffer_free(&heading);
    return document;
}

static bool read_value(const json_t *json, enum figure figure, int64_t *value)
{
    const char *text = json_is_string(json) ? json_string_value(json) : "";
    if (figure == FIGURE_STATUS) {
        for (*value = 0; status_names[*value]; ++*value)
            if (text_equal(text, status_names[*value]))
                return true;
        return false;
    }
    if (!json || json_is_null(json))
        return true;
    *value = json_is_integer(json) ? json_integer_value(json) : UNLIMITED;
    if (*value == UNLIMITED)
        return figure_is_lasting(figure) && text_equal(text, UNLIMITED_TEXT);
    return *value >= 0;
}

static int read_figures(const json_t *object, enum scope scope, struct figures *figures,
                        struct error *err)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        const char *name = figure_table[figure].name;
        if (figure_applies(figure, scope) &&
            !read_value(json_object_get(object, name), figure, &figures->of[figure]))
            return fail(err, "%s has a bad value", name);
    }
    return 0;
}

/* The members below came after the first release. One that is absent or damaged tells nothing. */

static int64_t count_in(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    int64_t count = json_is_integer(member) ? json_integer_value(member) : UNKNOWN;
    return count < 0 || count == UNLIMITED ? UNKNOWN : count;
}

static const char *text_in(const json_t *object, const char *key, struct snapshot *snapshot)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? snapshot_keep(snapshot, text) : "";
}

static struct gpu_counts gpus_in(const json_t *object, struct snapshot *snapshot)
{
    const json_t *array = json_object_get(object, "gpus");
    struct gpu_counts gpus = {.count = json_array_size(array)};
    if (gpus.count > 0)
        gpus.types = arena_alloc(&snapshot->arena, gpus.count * sizeof *gpus.types);
    for (size_t i = 0; i < gpus.count; i++) {
        const json_t *item = json_array_get(array, i);
        gpus.types[i] = (struct gpu_count){text_in(item, "type", snapshot), count_in(item, "total"),
                                           count_in(item, "free")};
    }
    return gpus;
}

static struct shorter_jobs shorter_jobs_in(const json_t *object, struct snapshot *snapshot)
{
    const json_t *array = json_object_get(object, "shorter_jobs");
    struct shorter_jobs shorter = {0};
    if (json_array_size(array) == 0)
        return shorter;
    shorter.steps = arena_alloc(&snapshot->arena, SHORTER_JOBS_MAX * sizeof *shorter.steps);
    for (size_t i = 0; i < json_array_size(array) && i < SHORTER_JOBS_MAX; i++) {
        const json_t *item = json_array_get(array, i);
        struct slots_for step = {count_in(item, "walltime"), count_in(item, "slots")};
        if (step.walltime_s != UNKNOWN && step.slots != UNKNOWN)
            shorter.steps[shorter.count++] = step;
    }
    return shorter;
}

static struct counted_elsewhere elsewhere_in(const json_t *object)
{
    const json_t *counts = json_object_get(object, "counted_elsewhere");
    return (struct counted_elsewhere){max64(count_in(counts, "jobs"), 0),
                                      max64(count_in(counts, "cores"), 0)};
}

static void read_kind(const json_t *object, struct snapshot *snapshot)
{
    struct node_kind kind = {
        .nodes = max64(count_in(object, "nodes"), 0),
        .capacity_cpus = count_in(object, "capacity_cpus"),
        .cpus = count_in(object, "cpus"),
        .memory_mb = count_in(object, "memory"),
        .gpus = json_is_array(json_object_get(object, "gpus")) ? 0 : UNKNOWN,
        .gpu_types = gpus_in(object, snapshot),
        .platform = text_in(object, "platform", snapshot),
        .serves = arena_alloc(&snapshot->arena, snapshot->queue_count + 1),
    };
    for (size_t i = 0; i < kind.gpu_types.count; i++)
        kind.gpus += min64(max64(kind.gpu_types.types[i].total, 0), AMOUNT_LIMIT);
    const json_t *queues = json_object_get(object, "queues");
    struct intern_table names = {0};
    for (size_t i = 0; json_is_string(json_array_get(queues, i)); i++)
        intern_add(&names, json_string_value(json_array_get(queues, i)));
    for (size_t i = 0; i < snapshot->queue_count; i++)
        kind.serves[i] = intern_find(&names, snapshot->queues[i].name) != NOT_FOUND;
    intern_free(&names);
    *APPEND(snapshot->kinds, snapshot->kind_count) = kind;
}

static int read_queue(json_t *object, struct snapshot *snapshot, struct error *err)
{
    const char *name;
    json_t *vos;
    if (json_unpack(object, "{ss so}", "name", &name, "vos", &vos) < 0 || !json_is_array(vos))
        return fail(err, "a queue lacks its name or its VOs");
    struct queue_view *queue = snapshot_add_queue(snapshot, name);
    queue->gpus = gpus_in(object, snapshot);
    queue->why_no_slots = text_in(object, "why_no_slots", snapshot);
    queue->shorter_jobs = shorter_jobs_in(object, snapshot);
    queue->elsewhere = elsewhere_in(object);
    for (size_t i = 0; i < json_array_size(vos); i++) {
        json_t *item = json_array_get(vos, i);
        if (json_unpack(item, "{ss}", "name", &name) < 0)
            return fail(err, "a VO lacks its name");
        struct vo_view *vo = snapshot_add_vo(snapshot, queue, name);
        vo->refused = json_is_true(json_object_get(item, "refused"));
        vo->why_no_slots = text_in(item, "why_no_slots", snapshot);
        vo->shorter_jobs = shorter_jobs_in(item, snapshot);
        vo->elsewhere = elsewhere_in(item);
        if (read_figures(item, SCOPE_VO, &vo->figures, err) < 0)
            return -1;
    }
    return read_figures(object, SCOPE_QUEUE, &queue->figures, err);
}

static int read_queue_lines(struct queue_lines lines, struct snapshot *snapshot, struct error *err)
{
    while (!begins(lines.next, lines.end, QUEUES_CLOSE)) {
        const char *line = lines.next + begins(lines.next, lines.end, ",");
        const char *newline = memchr(line, '\n', (size_t)(lines.end - line));
        json_error_t syntax = {.text = "it ends too early"};
        json_t *queue = newline ? json_loadb(line, (size_t)(newline - line), 0, &syntax) : NULL;
        if (!queue)
            return fail(err, "it is damaged: %s", syntax.text);
        int result = read_queue(queue, snapshot, err);
        json_decref(queue);
        if (result < 0)
            return -1;
        lines.next = newline + 1;
    }
    return lines.next + strlen(QUEUES_CLOSE) == lines.end
               ? 0
               : fail(err, "it is damaged: text follows its end");
}

struct snapshot *snapshot_of_json(json_t *document, struct queue_lines lines, struct error *err)
{
    const char *scheduler, *product;
    json_int_t time;
    json_t *version, *cluster, *queues;
    if (json_unpack(document, "{sI ss ss so so so}", "time", &time, "scheduler", &scheduler,
                    "product", &product, "product_version", &version, "cluster", &cluster, "queues",
                    &queues) < 0 ||
        time < 0 || time > TIME_LIMIT || !json_is_object(cluster) || !json_is_array(queues)) {
        error_set(err, "it lacks the time, the scheduler, the cluster or the queues");
        return NULL;
    }
    struct snapshot *snapshot = snapshot_new(time, scheduler, product, json_string_value(version));
    int result = read_figures(cluster, SCOPE_CLUSTER, &snapshot->cluster, err);
    for (size_t i = 0; result == 0 && i < json_array_size(queues); i++)
        result = read_queue(json_array_get(queues, i), snapshot, err);
    if (result == 0 && lines.next)
        result = read_queue_lines(lines, snapshot, err);
    if (result == 0) {
        snapshot->gpus = gpus_in(cluster, snapshot);
        const json_t *kinds = json_object_get(document, "node_kinds");
        for (size_t i = 0; i < json_array_size(kinds); i++)
            read_kind(json_array_get(kinds, i), snapshot);
        return snapshot;
    }
    snapshot_free(snapshot);
    return NULL;
}
