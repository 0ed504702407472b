/* LDIF through libldap, in the subset that survives bdii-update: no version line, no folding, no
 * empty value, and "dn:" only where an entry starts. */
#ifndef GLUEQ_LDIF_WRITER_H
#define GLUEQ_LDIF_WRITER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"

/* Set `out`, and zero what is not needed. */
struct ldif_writer {
    struct buffer *out;
    FILE *overflow;  /* takes the entries whenever `out` has grown large */
    bool ascii_only; /* as GLUE 1's strings are */
    struct buffer value;
    char *line;
    size_t line_size;
};

void ldif_writer_free(struct ldif_writer *writer);

/* Adds the text with %XX for what may not be published: see docs/bdii.md. */
void ldif_add_safe(struct buffer *out, const char *text, bool ascii_only);
/* The DN of the entry below `parent` that has this attribute and ID. */
char *ldif_child_dn(const char *attribute, const char *id, const char *parent) NEVER_NULL;

/* Starts an entry with its DN, its blank-separated classes and its ID. */
void ldif_begin(struct ldif_writer *writer, const char *attribute, const char *id,
                const char *parent, const char *classes);
void ldif_end(struct ldif_writer *writer);

/* One line with the value as it is. */
void ldif_verbatim(struct ldif_writer *writer, const char *name, const char *value);
/* These write nothing for a value that is NULL, empty or UNKNOWN. */
void ldif_text(struct ldif_writer *writer, const char *name, const char *value);
void ldif_prefixed(struct ldif_writer *writer, const char *name, const char *prefix,
                   const char *value);
void ldif_list(struct ldif_writer *writer, const char *name, const char *const *values);
/* At most 2^31-1, the largest integer of GLUE 1. */
void ldif_number(struct ldif_writer *writer, const char *name, int64_t value);

#endif
