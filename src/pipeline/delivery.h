/* Where a query's figures go: the formats, the pushes, and all that [snapshot] names. */
#ifndef GLUEQ_PIPELINE_DELIVERY_H
#define GLUEQ_PIPELINE_DELIVERY_H

#include "format/monalisa.h"
#include "pipeline/query.h"

struct format {
    const char *name;   /* of its command, and of its key in [snapshot] */
    size_t path_offset; /* of that key in struct snapshot_config */
    /* Adds the text for any result, a failed one too. That may be nothing. */
    int (*render)(const struct query_result *result, struct buffer *out, struct error *err);
    struct query_request request;
};

/* Ends in {0}. */
extern const struct format formats[];

/* NULL if there is none. */
const struct format *format_named(const char *name);
/* The file that the configuration wants in this format, or NULL. */
const char *format_path(const struct format *format, const struct config *config);

/* Of any result, a failed one too. */
struct monalisa_news monalisa_news_of(const struct query_result *result);

/* Pushes any result, a failed one too. That may be nothing. */
typedef int result_sender(const struct query_result *result, const char *destination,
                          struct error *err);

result_sender send_apmon, send_ldap;

/* Adds the result to the history, and unless it was replayed, writes each file and feeds each
 * destination. A failure stops none of the others. False if anything failed. */
bool deliver(const struct query_result *result, struct warnings *failures);

#endif
