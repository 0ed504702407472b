/* Reads a command's XML as it arrives, in bounded memory.
 *
 *     struct xml_stream *xml = xml_stream_new(on_start, on_end, &reader);
 *     struct command command = {
 *         .argv = argv, .on_bytes = xml_stream_feed, .on_end = xml_stream_end, .context = xml};
 *
 * Schedulers print their users' bytes raw. Those that XML forbids, and references to them, become
 * '?', and an '&' that starts no reference is text. A document with a DTD is refused. */
#ifndef GLUEQ_BACKENDS_COMMON_XML_STREAM_H
#define GLUEQ_BACKENDS_COMMON_XML_STREAM_H

#include <stdbool.h>
#include <stddef.h>

#include "base/memory.h"

/* Lasts for one call of a handler. */
struct xml_element {
    const char *name;
    const char *parent; /* its name; "" for the root */
    unsigned depth;     /* 0 for the root */
    /* At the end of an element without children, all its text, untrimmed; else "".
     * The handler may change it in place. */
    char *text;
    const char *attributes; /* for xml_attribute, at the start and at the end */
};

/* An error of a handler gets "line N: " put before it. */
typedef int xml_handler(void *context, const struct xml_element *element, struct error *err);

struct xml_stream;

/* Either handler may be NULL. */
struct xml_stream *xml_stream_new(xml_handler *on_start, xml_handler *on_end,
                                  void *context) NEVER_NULL;
void xml_stream_free(struct xml_stream *stream);

/* A command's on_bytes and on_end. `context` is the stream. A cut document fails at the end. */
int xml_stream_feed(void *context, char *bytes, size_t length, struct error *err);
int xml_stream_end(void *context, struct error *err);
/* The same, for a command that prints nothing when it has nothing to list. */
int xml_stream_end_or_empty(void *context, struct error *err);
/* Whether nothing but white space has come. */
bool xml_stream_is_empty(const struct xml_stream *stream);

/* The attribute's value, or NULL. */
const char *xml_attribute(const struct xml_element *element, const char *name);

#endif
