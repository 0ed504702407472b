#include "pipeline/last_snapshot.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/json.h"

#define FILE_NAME "snapshot.json"
#define FILE_LIMIT ((size_t)256 << 20)
#define FINGERPRINT_KEY "configuration"

struct snapshot *last_snapshot_parse(const char *bytes, size_t length, uint64_t *fingerprint,
                                     struct error *err)
{
    json_error_t syntax;
    json_t *document = json_loadb(bytes, length, 0, &syntax);
    const char *hex = json_string_value(json_object_get(document, FINGERPRINT_KEY));
    *fingerprint = hex ? strtoull(hex, NULL, 16) : 0;

    struct snapshot *snapshot = NULL;
    if (!document)
        error_set(err, "it is damaged: %s", syntax.text);
    else if (json_integer_value(json_object_get(document, "version")) != JSON_FORMAT_VERSION)
        error_set(err, "its format is not version %d", JSON_FORMAT_VERSION);
    else
        snapshot = snapshot_of_json(document, err);
    json_decref(document);
    return snapshot;
}

struct snapshot *last_snapshot_load(const struct state_dir *state, uint64_t *fingerprint,
                                    struct warnings *warnings)
{
    struct buffer text = {0};
    struct error err;
    struct snapshot *snapshot = NULL;
    int found = state_read(state, FILE_NAME, FILE_LIMIT, &text, &err);
    if (found < 0)
        warnings_add(warnings, "%s", err.message);
    else if (found &&
             !(snapshot = last_snapshot_parse(buffer_text(&text), text.length, fingerprint, &err)))
        warnings_add(warnings, "%s/" FILE_NAME " is not used: %s", state->path, err.message);
    buffer_free(&text);
    return snapshot;
}

int last_snapshot_store(struct state_dir *state, const struct snapshot *snapshot,
                        uint64_t fingerprint, struct error *err)
{
    json_t *document = json_of_snapshot(snapshot);
    json_put(document, FINGERPRINT_KEY, json_sprintf("%016" PRIx64, fingerprint));
    struct buffer text = {0};
    json_add_document(&text, document, JSON_COMPACT);

    int result = state_lock(state, err);
    if (result == 0)
        result = state_replace(state, FILE_NAME, &text, STATE_PUBLIC, err);
    state_unlock(state);
    buffer_free(&text);
    return result;
}
