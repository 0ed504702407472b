#include "pipeline/last_snapshot.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "format/json.h"

#define FILE_NAME "snapshot.json"
#define FILE_LIMIT ((size_t)256 << 20)
#define FINGERPRINT_KEY "configuration"
#define UNMATCHED_KEY "unmatched_sections"
#define FAILURE_FILE "failure.json"
#define FAILURE_VERSION 1

static uint64_t fingerprint_in(const json_t *document)
{
    const char *hex = json_string_value(json_object_get(document, FINGERPRINT_KEY));
    return hex ? strtoull(hex, NULL, 16) : 0;
}

static const char **unmatched_in(const json_t *document, struct arena *arena)
{
    const json_t *list = json_object_get(document, UNMATCHED_KEY);
    const char **names = arena_alloc(arena, (json_array_size(list) + 1) * sizeof *names);
    for (size_t i = 0; json_is_string(json_array_get(list, i)); i++)
        names[i] = arena_strdup(arena, json_string_value(json_array_get(list, i)));
    return names;
}

struct snapshot *last_snapshot_parse(const char *bytes, size_t length, struct snapshot_notes *notes,
                                     struct error *err)
{
    struct queue_lines lines;
    json_t *document = json_load_heading(bytes, length, &lines, err);
    if (!document)
        return NULL;
    struct snapshot *snapshot = NULL;
    if (json_integer_value(json_object_get(document, "version")) != JSON_FORMAT_VERSION)
        error_set(err, "its format is not version %d", JSON_FORMAT_VERSION);
    else
        snapshot = snapshot_of_json(document, lines, err);
    if (snapshot)
        *notes = (struct snapshot_notes){fingerprint_in(document),
                                         unmatched_in(document, &snapshot->arena)};
    json_decref(document);
    return snapshot;
}

struct snapshot *last_snapshot_load(const struct state_dir *state, struct snapshot_notes *notes,
                                    struct warnings *warnings)
{
    struct buffer text = {0};
    struct error err;
    struct snapshot *snapshot = NULL;
    int found = state_read(state, FILE_NAME, FILE_LIMIT, &text, &err);
    if (found < 0)
        warnings_add(warnings, "%s", err.message);
    else if (found &&
             !(snapshot = last_snapshot_parse(buffer_text(&text), text.length, notes, &err)))
        warnings_add(warnings, "%s/" FILE_NAME " is not used: %s", state->path, err.message);
    buffer_free(&text);
    return snapshot;
}

bool last_failure_load(const struct state_dir *state, struct last_failure *failure)
{
    struct buffer text = {0};
    struct error ignored; /* the scheduler is asked instead */
    json_t *document = state_read(state, FAILURE_FILE, FILE_LIMIT, &text, &ignored) > 0
                           ? json_loadb(text.bytes, text.length, 0, NULL)
                           : NULL;
    int version;
    json_int_t time;
    const char *cause;
    bool found = document &&
                 json_unpack(document, "{si sI ss}", "version", &version, "time", &time, "cause",
                             &cause) == 0 &&
                 version == FAILURE_VERSION && time >= 0;
    if (found) {
        failure->time = time;
        failure->fingerprint = fingerprint_in(document);
        error_set(&failure->cause, "%s", cause);
        if (json_is_true(json_object_get(document, "jobs_hidden")))
            failure->cause.kind = ERROR_JOBS_HIDDEN;
    }
    json_decref(document);
    buffer_free(&text);
    return found;
}

struct storing {
    const struct state_dir *state;
    struct buffer text;
    int64_t since_ms;
};

static int write_figures(void *context, struct error *err)
{
    const struct storing *job = context;
    unlinkat(job->state->fd, FAILURE_FILE, 0);
    return state_replace_older(job->state, FILE_NAME, &job->text, job->since_ms, err);
}

static int write_failure(void *context, struct error *err)
{
    const struct storing *job = context;
    if (file_is_newer(job->state->fd, FILE_NAME, job->since_ms))
        return 0;
    return state_replace_older(job->state, FAILURE_FILE, &job->text, job->since_ms, err);
}

static void put_fingerprint(json_t *document, uint64_t fingerprint)
{
    json_put(document, FINGERPRINT_KEY, json_sprintf("%016" PRIx64, fingerprint));
}

/* Takes over the text. */
static int store(struct state_dir *state, struct buffer text, task_function *write,
                 int64_t since_ms, struct error *err)
{
    struct storing job = {state, text, since_ms};
    bool stored = state_lock(state, err) == 0 && state_use(state, write, &job, err) >= 0;
    state_unlock(state);
    buffer_free(&job.text);
    return stored ? 0 : -1;
}

int last_snapshot_store(struct state_dir *state, const struct snapshot *snapshot,
                        struct snapshot_notes notes, int64_t since_ms, struct error *err)
{
    json_t *document = json_of_heading(snapshot);
    if (*notes.unmatched)
        json_put(document, UNMATCHED_KEY, json_array());
    for (const char **name = notes.unmatched; *name; name++)
        json_push(json_object_get(document, UNMATCHED_KEY), json_of_text(*name));
    put_fingerprint(document, notes.fingerprint);
    struct buffer text = {0};
    json_add_snapshot(&text, document, snapshot);
    return store(state, text, write_figures, since_ms, err);
}

int last_failure_store(struct state_dir *state, const struct last_failure *failure,
                       int64_t since_ms, struct error *err)
{
    json_t *document = json_object();
    json_put(document, "version", json_integer(FAILURE_VERSION));
    json_put(document, "time", json_integer(failure->time));
    json_put(document, "cause", json_of_text(failure->cause.message));
    json_put(document, "jobs_hidden", json_boolean(failure->cause.kind == ERROR_JOBS_HIDDEN));
    put_fingerprint(document, failure->fingerprint);
    struct buffer text = {0};
    json_add_document(&text, document, JSON_COMPACT);
    return store(state, text, write_failure, since_ms, err);
}
