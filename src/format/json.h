/* The document of schema/glueq.schema.json. */
#ifndef GLUEQ_FORMAT_JSON_H
#define GLUEQ_FORMAT_JSON_H

#include <jansson.h>

#include "base/buffer.h"
#include "model/snapshot.h"

#define JSON_FORMAT_VERSION 1

/* A new reference. */
json_t *json_of_snapshot(const struct snapshot *snapshot);
/* The same without its queues. */
json_t *json_of_heading(const struct snapshot *snapshot);
/* A count, time or limit: null if UNKNOWN, "unlimited", or the number. A new reference. */
json_t *json_of_value(int64_t value);
/* Any bytes as a string, with \xNN for what is not printable UTF-8. A new reference. */
json_t *json_of_text(const char *text);
/* These take over the reference to `value`. */
void json_put(json_t *object, const char *key, json_t *value);
void json_push(json_t *array, json_t *value);
/* Adds cpus, memory, gpus and platform of one node of the kind. */
void json_put_hardware(json_t *object, const struct node_kind *kind);
/* Adds the document and a newline, and drops the reference. `flags` are jansson's. */
void json_add_document(struct buffer *out, json_t *document, size_t flags);
/* Likewise for a heading and the snapshot's queues, compact. One queue at a time is in memory. */
void json_add_snapshot(struct buffer *out, json_t *heading, const struct snapshot *snapshot);

/* What json_load_heading() has left unread. */
struct queue_lines {
    const char *next, *end; /* NULL if nothing */
};

/* A new reference, or NULL. Where json_add_snapshot() gave each queue a line, those stay in
 * `lines`: as one tree they would take ten times their size. */
json_t *json_load_heading(const char *bytes, size_t length, struct queue_lines *lines,
                          struct error *err);
/* The way back. Figures that it lacks are UNKNOWN, and those that we do not know are skipped. */
struct snapshot *snapshot_of_json(json_t *document, struct queue_lines lines, struct error *err);

#endif
