#include "backends/pbs/record.h"

#include <string.h>

#include "base/lines.h"
#include "base/number.h"

void pbs_record_begin(struct pbs_record *record, const char *name)
{
    buffer_truncate(&record->name, 0);
    buffer_add_text(&record->name, name);
    buffer_truncate(&record->attributes, 0);
    memset(record->first_at, 0, sizeof record->first_at);
}

/* What is left of the name after the field, or NULL if the field does not keep it. */
static const char *suffix_after(const char *field, const char *name)
{
    while (*field && *field == *name) {
        field++;
        name++;
    }
    return !*field && (!*name || field[-1] == '.') ? name : NULL;
}

static int add_text(struct pbs_record *record, const char *text, struct error *err)
{
    size_t size = strlen(text) + 1;
    if (record->attributes.length + size > RECORD_LIMIT)
        return fail(err, "more than the limit of %d MiB in one record", RECORD_LIMIT_MIB);
    buffer_add(&record->attributes, text, size);
    return 0;
}

int pbs_record_add(struct pbs_record *record, const char *name, const char *value,
                   struct error *err)
{
    for (unsigned field = 0; record->fields[field]; field++) {
        const char *suffix = suffix_after(record->fields[field], name);
        if (!suffix)
            continue;
        buffer_add_char(&record->attributes, (char)field);
        if (add_text(record, suffix, err) < 0)
            return -1;
        if (!record->first_at[field])
            record->first_at[field] = record->attributes.length;
        return add_text(record, value, err) < 0 ? -1 : 1;
    }
    return 0;
}

int pbs_record_continue(struct pbs_record *record, const char *text, struct error *err)
{
    buffer_truncate(&record->attributes, record->attributes.length - 1);
    return add_text(record, text, err);
}

void pbs_record_free(struct pbs_record *record)
{
    buffer_free(&record->name);
    buffer_free(&record->attributes);
}

bool pbs_record_next(const struct pbs_record *record, struct pbs_attribute *attribute)
{
    if (attribute->next_at >= record->attributes.length)
        return false;
    const char *start = record->attributes.bytes + attribute->next_at;
    attribute->field = (unsigned char)*start;
    attribute->suffix = start + 1;
    attribute->value = attribute->suffix + strlen(attribute->suffix) + 1;
    attribute->next_at += (size_t)(attribute->value - start) + strlen(attribute->value) + 1;
    return true;
}

int pbs_record_count(const struct pbs_record *record, unsigned field, int64_t limit, int64_t *count,
                     struct error *err)
{
    const char *value = pbs_value(record, field);
    return !value || parse_count(value, limit, count) ? 0 : pbs_record_is_bad(record, field, err);
}

int pbs_record_lacks(const struct pbs_record *record, unsigned field, struct error *err)
{
    return fail(err, "'%.80s' has no %s", record->name.bytes, record->fields[field]);
}

int pbs_record_is_bad(const struct pbs_record *record, unsigned field, struct error *err)
{
    return fail(err, "'%.80s' has a bad %s: '%.80s'", record->name.bytes, record->fields[field],
                pbs_value(record, field));
}
