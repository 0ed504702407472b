#include "backends/pbs/listing.h"

#include "backends/common/xml_stream.h"
#include "base/number.h"
#include "base/text.h"

static void begin_record(struct pbs_record *record, const char *name)
{
    buffer_truncate(&record->name, 0);
    buffer_add_text(&record->name, name);
    buffer_truncate(&record->attributes, 0);
    memset(record->first_at, 0, sizeof record->first_at);
}

static void index_fields(struct pbs_listing *listing)
{
    const char *const *fields = listing->record.fields;
    for (unsigned field = 0; fields[field]; field++)
        for (unsigned initial = 0; initial <= UCHAR_MAX; initial++)
            if (!*fields[field] || (unsigned char)*fields[field] == initial)
                listing->by_initial[initial] |= UINT64_C(1) << field;
}

/* What is left of the name after the field, or NULL if the field does not keep it. */
static const char *suffix_after(const char *field, const char *name)
{
    size_t length = 0;
    while (field[length] && field[length] == name[length])
        length++;
    bool keeps = !field[length] && (!name[length] || length == 0 || field[length - 1] == '.');
    return keeps ? name + length : NULL;
}

static int add_text(struct pbs_record *record, const char *text, struct error *err)
{
    size_t size = strlen(text) + 1;
    if (record->attributes.length + size > RECORD_LIMIT)
        return fail(err, "more than the limit of %d MiB in one record", RECORD_LIMIT_MIB);
    buffer_add(&record->attributes, text, size);
    return 0;
}

/* Gives 1 if the attribute is kept, 0 if it is not wanted, -1 if the record is too long. */
static int add_attribute(struct pbs_listing *listing, const char *name, const char *value,
                         struct error *err)
{
    struct pbs_record *record = &listing->record;
    for (uint64_t left = listing->by_initial[(unsigned char)*name]; left; left &= left - 1) {
        int field = __builtin_ctzll(left);
        const char *suffix = suffix_after(record->fields[field], name);
        if (!suffix)
            continue;
        buffer_add_char(&record->attributes, (char)field);
        if (add_text(record, suffix, err) < 0)
            return -1;
        if (!record->first_at[field])
            record->first_at[field] = (uint32_t)record->attributes.length;
        return add_text(record, value, err) < 0 ? -1 : 1;
    }
    return 0;
}

static int continue_value(struct pbs_record *record, const char *text, struct error *err)
{
    buffer_truncate(&record->attributes, record->attributes.length - 1);
    return add_text(record, text, err);
}

void pbs_record_copy(const struct pbs_record *record, unsigned field, struct buffer *settings)
{
    for (size_t at = 0; at < record->attributes.length;) {
        const char *start = record->attributes.bytes + at;
        const char *value = strchr(start + 1, '\0') + 1;
        size_t size = (size_t)(strchr(value, '\0') + 1 - start);
        if ((unsigned char)*start == field && start[1])
            buffer_add(settings, start + 1, size - 1);
        at += size;
    }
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

static int hand_over(struct pbs_listing *listing, struct error *err)
{
    if (!*buffer_text(&listing->record.name))
        return fail(err, "record %zu has no name", listing->count);
    return listing->handle(listing->context, &listing->record, err);
}

/* A text record lasts until the next one, since values may hold blank lines. */
static int begin_text_record(struct pbs_listing *listing, const char *name, struct error *err)
{
    if (listing->count > 0 && !listing->had_blank)
        return fail(err, "'%.80s' starts before the end of '%.80s'", name,
                    listing->record.name.bytes);
    if (listing->count > 0 && hand_over(listing, err) < 0)
        return -1;
    begin_record(&listing->record, name);
    buffer_truncate(&listing->stray, 0);
    listing->count++;
    listing->had_blank = false;
    return 0;
}

/* Cuts `    name = value` in two. NULL if the line is something else. */
static char *split_attribute(char *line, bool unindented, char **value)
{
    if (!unindented && (line[0] != ' ' || line[1] != ' ' || line[2] != ' ' || line[3] != ' '))
        return NULL;
    char *name = unindented ? line : line + 4 + (line[4] == ' ');
    char *end = strchr(name, ' ');
    if (!end || end == name || end[1] != '=')
        return NULL;
    *end = '\0';
    *value = end + 2 + (end[2] == ' ');
    return name;
}

static int read_attribute(struct pbs_listing *listing, const char *name, const char *value,
                          struct error *err)
{
    struct pbs_record *record = &listing->record;
    if (!*listing->heading) {
        /* A node's comment may look like another node, but Mom comes first in a real one. */
        bool is_first = text_equal(name, "Mom") || text_equal(name, "Host");
        if (is_first && listing->stray.length > 0 &&
            begin_text_record(listing, listing->stray.bytes, err) < 0)
            return -1;
    } else if (listing->had_blank && pbs_value(record, 0) && text_equal(name, record->fields[0])) {
        return fail(err, "a record without its heading follows '%.80s'", record->name.bytes);
    }
    if (listing->count == 0)
        return fail(err, "the attribute %.80s belongs to no record", name);
    buffer_truncate(&listing->stray, 0);
    int kept = add_attribute(listing, name, value, err);
    listing->in_value = kept > 0;
    return kept < 0 ? -1 : 0;
}

static int read_line(void *context, char *line, struct error *err)
{
    struct pbs_listing *listing = context;
    listing->after_blank = !*line;
    if (*line == '\t' && listing->count > 0) /* a value that was wrapped */
        return listing->in_value ? continue_value(&listing->record, line + 1, err) : 0;
    listing->in_value = false;

    char *value;
    char *name = split_attribute(line, listing->unindented, &value);
    if (name)
        return read_attribute(listing, name, value, err);
    if (*listing->heading && text_starts_with(line, listing->heading))
        return begin_text_record(listing, text_trim(line + strlen(listing->heading)), err);
    line = text_trim(line);
    if (*line) { /* a node's name, a banner, or the rest of a value with newlines */
        buffer_truncate(&listing->stray, 0);
        buffer_add_text(&listing->stray, line);
    } else {
        listing->after_blank = listing->had_blank = true;
    }
    return 0;
}

static int end_text(void *context, struct error *err)
{
    struct pbs_listing *listing = context;
    if (listing->count == 0)
        return listing->stray.length == 0
                   ? 0
                   : fail(err, "expected records, but found '%.80s'", listing->stray.bytes);
    if (!listing->after_blank)
        return fail(err, "the output is cut: no blank line ends '%.80s'",
                    listing->record.name.bytes);
    return hand_over(listing, err);
}

struct command pbs_text_command(struct pbs_listing *listing, const char *const *argv,
                                const char *heading)
{
    index_fields(listing);
    listing->heading = heading;
    return (struct command){
        .argv = argv, .on_line = read_line, .on_end = end_text, .context = listing};
}

static int start_element(void *context, const struct xml_element *element, struct error *err)
{
    struct pbs_listing *listing = context;
    if (element->depth > 1)
        return 0;
    const char *expected = element->depth == 0 ? "Data" : listing->element;
    if (!text_equal(element->name, expected))
        return fail(err, "expected <%s>, but found <%.80s>", expected, element->name);
    begin_record(&listing->record, "");
    listing->count += element->depth;
    return 0;
}

static int end_element(void *context, const struct xml_element *element, struct error *err)
{
    struct pbs_listing *listing = context;
    const char *name = element->name;
    if (element->depth == 1)
        return hand_over(listing, err);
    if (element->depth == 0 || element->depth > 3 || !*element->text)
        return 0;
    if (element->depth == 3) {
        buffer_truncate(&listing->path, 0);
        buffer_add_text(&listing->path, element->parent);
        buffer_add_char(&listing->path, '.');
        buffer_add_text(&listing->path, name);
        name = listing->path.bytes;
    } else if (listing->record.name.length == 0 && text_equal(name, listing->name_element)) {
        buffer_add_text(&listing->record.name, element->text);
        return 0;
    }
    return add_attribute(listing, name, element->text, err) < 0 ? -1 : 0;
}

struct command pbs_xml_command(struct pbs_listing *listing, const char *const *argv,
                               const char *element, const char *name_element)
{
    index_fields(listing);
    listing->element = element;
    listing->name_element = name_element;
    listing->xml = xml_stream_new(start_element, end_element, listing);
    return (struct command){.argv = argv,
                            .on_bytes = xml_stream_feed,
                            .on_end = xml_stream_end_or_empty,
                            .context = listing->xml};
}

void pbs_listing_free(struct pbs_listing *listing)
{
    buffer_free(&listing->record.name);
    buffer_free(&listing->record.attributes);
    buffer_free(&listing->stray);
    buffer_free(&listing->path);
    if (listing->xml)
        xml_stream_free(listing->xml);
}
