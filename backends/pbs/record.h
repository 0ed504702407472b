/* The wanted attributes of one job, queue, node or server. */
#ifndef GLUEQ_BACKENDS_PBS_RECORD_H
#define GLUEQ_BACKENDS_PBS_RECORD_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

#define PBS_FIELD_LIMIT 32

/* Set `fields` and zero the rest. */
struct pbs_record {
    /* The names to keep; ends in NULL. One that ends in '.' keeps all that start with it. */
    const char *const *fields;
    struct buffer name;
    struct buffer attributes; /* each is the field's index in a byte, a suffix, NUL, a value, NUL */
    size_t first_at[PBS_FIELD_LIMIT]; /* where each field's first value starts, or 0 */
};

struct pbs_attribute {
    unsigned field;
    const char *suffix; /* what follows a field that ends in '.' */
    const char *value;
    size_t next_at;
};

void pbs_record_begin(struct pbs_record *record, const char *name);
/* Gives 1 if the attribute is kept, 0 if it is not wanted, -1 if the record is too long. */
int pbs_record_add(struct pbs_record *record, const char *name, const char *value,
                   struct error *err);
/* Lengthens the value that was kept last. */
int pbs_record_continue(struct pbs_record *record, const char *text, struct error *err);
void pbs_record_free(struct pbs_record *record);

/* The field's first value, or NULL. It may be changed in place, unless pbs_record_next follows. */
static inline char *pbs_value(const struct pbs_record *record, unsigned field)
{
    return record->first_at[field] ? record->attributes.bytes + record->first_at[field] : NULL;
}

/* Steps through all that was kept, repeats too. `attribute` starts zeroed. */
bool pbs_record_next(const struct pbs_record *record, struct pbs_attribute *attribute);

/* Reads a field, if the record has it, as a count of at most `limit`. */
int pbs_record_count(const struct pbs_record *record, unsigned field, int64_t limit, int64_t *count,
                     struct error *err);
/* These give -1, with a message about a field that is missing or malformed. */
int pbs_record_lacks(const struct pbs_record *record, unsigned field, struct error *err);
int pbs_record_is_bad(const struct pbs_record *record, unsigned field, struct error *err);

#endif
