#include "format/json.h"

#include <stdlib.h>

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

json_t *json_of_snapshot(const struct snapshot *snapshot)
{
    json_t *queues = json_array();
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        const struct queue_view *view = &snapshot->queues[i];
        json_t *queue = object_of_figures(view->name, &view->figures, SCOPE_QUEUE);
        json_t *vos = json_array();
        for (size_t vo = 0; vo < view->vo_count; vo++)
            json_push(vos, object_of_figures(view->vos[vo].name, &view->vos[vo].figures, SCOPE_VO));
        json_put(queue, "vos", vos);
        json_push(queues, queue);
    }
    return json_pack("{si sI ss ss ss? so so}", "version", JSON_FORMAT_VERSION, "time",
                     (json_int_t)snapshot->time, "scheduler", snapshot->scheduler, "product",
                     snapshot->product, "product_version", snapshot->version, "cluster",
                     object_of_figures(NULL, &snapshot->cluster, SCOPE_CLUSTER), "queues", queues);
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

static int read_queue(json_t *object, struct snapshot *snapshot, struct error *err)
{
    const char *name;
    json_t *vos;
    if (json_unpack(object, "{ss so}", "name", &name, "vos", &vos) < 0 || !json_is_array(vos))
        return fail(err, "a queue lacks its name or its VOs");
    struct queue_view *queue = snapshot_add_queue(snapshot, name);
    for (size_t i = 0; i < json_array_size(vos); i++) {
        json_t *vo = json_array_get(vos, i);
        if (json_unpack(vo, "{ss}", "name", &name) < 0)
            return fail(err, "a VO lacks its name");
        if (read_figures(vo, SCOPE_VO, &snapshot_add_vo(snapshot, queue, name)->figures, err) < 0)
            return -1;
    }
    return read_figures(object, SCOPE_QUEUE, &queue->figures, err);
}

struct snapshot *snapshot_of_json(json_t *document, struct error *err)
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
    if (result == 0)
        return snapshot;
    snapshot_free(snapshot);
    return NULL;
}
