/* PBS lists jobs, queues, nodes and all else alike: as named records of attributes, in text or in
 * XML. A listing reads either as it arrives, and keeps only the wanted part of one record. */
#ifndef GLUEQ_BACKENDS_PBS_LISTING_H
#define GLUEQ_BACKENDS_PBS_LISTING_H

#include <limits.h>
#include <stdint.h>

#include "base/buffer.h"
#include "runner/command.h"

#define PBS_FIELD_LIMIT 40

struct pbs_record {
    /* The names to keep; ends in NULL. One that ends in '.' keeps all that start with it, and ""
     * all that are left. Every record has the first. */
    const char *const *fields;
    struct buffer name;
    struct buffer attributes; /* each is the field's index in a byte, a suffix, NUL, a value, NUL */
    uint32_t first_at[PBS_FIELD_LIMIT]; /* where each field's first value starts, or 0 */
};

/* The field's first value, or NULL. It may be changed in place, unless pbs_record_copy follows. */
static inline char *pbs_value(const struct pbs_record *record, unsigned field)
{
    return record->first_at[field] ? record->attributes.bytes + record->first_at[field] : NULL;
}

/* Adds to a list of settings all that a field which ends in '.' has kept, without that prefix. */
void pbs_record_copy(const struct pbs_record *record, unsigned field, struct buffer *settings);
/* Reads a field, if the record has it, as a count of at most `limit`. */
int pbs_record_count(const struct pbs_record *record, unsigned field, int64_t limit, int64_t *count,
                     struct error *err);
/* These give -1, with a message about a field that is missing or malformed. */
int pbs_record_lacks(const struct pbs_record *record, unsigned field, struct error *err);
int pbs_record_is_bad(const struct pbs_record *record, unsigned field, struct error *err);

typedef int pbs_record_handler(void *context, struct pbs_record *record, struct error *err);

struct pbs_listing {
    /* Set these, and zero the rest. */
    struct pbs_record record; /* its `fields` */
    pbs_record_handler *handle;
    void *context;

    size_t count;                       /* records begun */
    uint64_t by_initial[UCHAR_MAX + 1]; /* a bit for each field that may keep such a name */

    /* Text */
    const char *heading;
    struct buffer stray; /* the last line, if it was neither blank nor an attribute */
    bool unindented;     /* set by the caller, where attributes start their lines: pbs_rstat */
    bool after_blank;    /* the last line was blank */
    bool had_blank;      /* some line of this record was */
    bool in_value;       /* the last line was an attribute that is kept */

    /* XML */
    struct xml_stream *xml;
    const char *element, *name_element;
    struct buffer path;
};

/* Records that start with `heading`, such as "Job Id: ". With "", those of pbsnodes.
 * Empty output is a listing of nothing. */
struct command pbs_text_command(struct pbs_listing *listing, const char *const *argv,
                                const char *heading);
/* The same for Torque's <Data><ELEMENT><NAME_ELEMENT>. */
struct command pbs_xml_command(struct pbs_listing *listing, const char *const *argv,
                               const char *element, const char *name_element);
void pbs_listing_free(struct pbs_listing *listing);

#endif
