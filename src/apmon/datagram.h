/* ApMon datagrams (protocol 2.2, XDR), as MonALISA's monXDRUDP listener reads them. */
#ifndef GLUEQ_APMON_DATAGRAM_H
#define GLUEQ_APMON_DATAGRAM_H

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

#define APMON_DATAGRAM_LIMIT 8192

/* The protocol's own numbers. */
enum apmon_type {
    APMON_STRING = 0,
    APMON_INT32 = 2,
    APMON_REAL64 = 5,
};

struct apmon_parameter {
    const char *name;
    enum apmon_type type;
    const char *text; /* of a string */
    double number;    /* of the others; an APMON_INT32 that does not fit is sent as APMON_REAL64 */
};

/* The figures of one node at one time. */
struct apmon_message {
    const char *cluster, *node;
    const struct apmon_parameter *parameters;
    size_t count;
    int64_t time; /* seconds since the epoch */
};

/* What the listener uses to admit a sender and to count its losses. */
struct apmon_header {
    const char *password; /* NULL for none; sent as it is, in clear */
    uint32_t instance, sequence;
};

/* Replaces `out` with one datagram that holds as many of the first parameters as fit, and sets
 * *taken to their count. Fails if none of them fits. The listener decodes text in its own
 * locale, so '%' and bytes that are not printable ASCII are sent as %XX. */
int apmon_encode(const struct apmon_header *header, const struct apmon_message *message,
                 struct buffer *out, size_t *taken, struct error *err);

#endif
