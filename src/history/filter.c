#include "history/filter.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "history/replay.h"

#define OPERATOR_CHARACTERS "=!<>"

static const struct {
    const char *text;
    bool if_less, if_equal, if_greater;
} operators[] = {
    {"=", false, true, false}, {"==", false, true, false}, {"!=", true, false, true},
    {"<", true, false, false}, {"<=", true, true, false},  {">", false, false, true},
    {">=", false, true, true},
};

static struct slice trimmed(const char *text, size_t length)
{
    for (; length > 0 && isspace((unsigned char)*text); length--)
        text++;
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return (struct slice){text, length};
}

int condition_parse(const char *text, struct condition *condition, struct error *err)
{
    size_t field_length = strcspn(text, OPERATOR_CHARACTERS);
    struct slice sign = {text + field_length, strspn(text + field_length, OPERATOR_CHARACTERS)};
    struct slice field = trimmed(text, field_length);
    struct slice value = trimmed(sign.bytes + sign.length, strlen(sign.bytes + sign.length));
    if (value.length >= 2 && value.bytes[0] == '"' && value.bytes[value.length - 1] == '"')
        value = (struct slice){value.bytes + 1, value.length - 2};
    else if (value.length == 0)
        sign.length = 0;

    for (size_t i = 0; i < COUNT_OF(operators) && field.length > 0; i++) {
        if (!slice_equal(sign, slice_of(operators[i].text)))
            continue;
        *condition = (struct condition){.field = field,
                                        .value = value,
                                        .if_less = operators[i].if_less,
                                        .if_equal = operators[i].if_equal,
                                        .if_greater = operators[i].if_greater};
        condition->is_number = value_number(value, &condition->number);
        return 0;
    }
    return fail(err,
                "bad condition '%s': write a field, one of = != < <= > >= and a value, "
                "quoted for the shell, as in 'WaitingJobs>0'",
                text);
}

static int compare_text(struct slice value, struct slice wanted)
{
    struct buffer text = {0};
    value_add_text(&text, value);
    int order = strncmp(text.bytes, wanted.bytes, wanted.length);
    if (order == 0)
        order = text.length > wanted.length;
    buffer_free(&text);
    return order;
}

static bool value_meets(const struct condition *condition, struct slice value)
{
    double number;
    if (!value_is_known(value))
        return false;
    if (value_number(value, &number) != condition->is_number)
        return condition->if_less && condition->if_greater;
    int order = condition->is_number ? (number > condition->number) - (number < condition->number)
                                     : compare_text(value, condition->value);
    /* The queues "01" and "1" are two. */
    if (order == 0 && value.bytes[0] == '"')
        order = compare_text(value, condition->value);
    return order < 0 ? condition->if_less : order > 0 ? condition->if_greater : condition->if_equal;
}

bool condition_holds(const struct condition *condition, const struct members *fields)
{
    for (size_t i = fields->count; i-- > 0;)
        if (slice_equal(fields->items[i].name, condition->field))
            return value_meets(condition, fields->items[i].value);
    return false;
}

struct filter {
    struct sink sink;
    struct sink *next;
    const struct condition *conditions;
    size_t count;
    struct series_map chosen; /* to keep, or if dynamic to drop; any address serves as the item */
    struct members members;
    struct log_writer spool;
    char *spool_name;
};

static int pass_time(struct sink *sink, int64_t time, struct error *err)
{
    struct sink *next = ((struct filter *)sink)->next;
    return next->time(next, time, err);
}

static int pass_end(struct sink *sink, struct error *err)
{
    struct sink *next = ((struct filter *)sink)->next;
    return next->end(next, err);
}

static size_t count_met(const struct filter *filter)
{
    size_t met = 0;
    for (size_t i = 0; i < filter->count; i++)
        met += condition_holds(&filter->conditions[i], &filter->members);
    return met;
}

static int pass_deletion(struct filter *filter, struct slice key, struct error *err)
{
    char *line = xasprintf("D %.*s", (int)key.length, key.bytes);
    struct record deletion = {.kind = RECORD_DELETE, .line = slice_of(line), .key = key};
    int result = filter->next->record(filter->next, &deletion, err);
    free(line);
    return result;
}

static int keep_chosen(struct sink *sink, const struct record *record, struct error *err)
{
    struct filter *filter = (struct filter *)sink;
    bool was_kept = series_map_find(&filter->chosen, record->key), is_kept = was_kept;
    if (record->kind == RECORD_CREATE) {
        if (!record_members(record, &filter->members))
            return SINK_MALFORMED;
        is_kept = count_met(filter) == filter->count;
    } else if (record->kind == RECORD_DELETE) {
        is_kept = false;
    }
    if (was_kept && !is_kept) {
        series_map_remove(&filter->chosen, record->key);
        return pass_deletion(filter, record->key, err);
    }
    if (is_kept && !was_kept)
        series_map_add(&filter->chosen, record->key, filter);
    return is_kept ? filter->next->record(filter->next, record, err) : 0;
}

static int spool_time(struct sink *sink, int64_t time, struct error *err)
{
    struct sink *spool = &((struct filter *)sink)->spool.sink;
    return spool->time(spool, time, err);
}

static int spool_record(struct sink *sink, const struct record *record, struct error *err)
{
    struct filter *filter = (struct filter *)sink;
    if (series_map_find(&filter->chosen, record->key))
        return 0;
    if (!record_members(record, &filter->members))
        return SINK_MALFORMED;
    if (count_met(filter) == 0)
        return filter->spool.sink.record(&filter->spool.sink, record, err);
    series_map_add(&filter->chosen, record->key, filter);
    return 0;
}

static int drop_chosen(struct sink *sink, const struct record *record, struct error *err)
{
    struct filter *filter = (struct filter *)sink;
    if (series_map_find(&filter->chosen, record->key))
        return 0;
    return filter->next->record(filter->next, record, err);
}

static int play_spool(struct sink *sink, struct error *err)
{
    struct filter *filter = (struct filter *)sink;
    if (filter->spool.sink.end(&filter->spool.sink, err) < 0)
        return -1;
    if (lseek(filter->spool.fd, 0, SEEK_SET) < 0)
        return fail(err, "cannot read %s: %s", filter->spool_name, strerror(errno));
    struct log_reader log;
    log_open(&log, filter->spool.fd);
    filter->spool.fd = -1;
    filter->sink = (struct sink){pass_time, drop_chosen, pass_end};
    int result = history_read_stream(&log, filter->spool_name, 0, sink, err);
    log_close(&log);
    return result;
}

static int open_spool(struct filter *filter, struct error *err)
{
    const char *directory = getenv("TMPDIR");
    if (!directory || !*directory)
        directory = "/tmp";
    char *path = xasprintf("%s/glueq-XXXXXX", directory);
    filter->spool_name = xasprintf("a temporary file in %s", directory);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        error_set(err, "cannot make %s: %s", filter->spool_name, strerror(errno));
    else
        unlink(path);
    free(path);
    filter->spool = log_writer_to(fd, filter->spool_name);
    return fd;
}

struct sink *filter_new(enum filter_kind kind, const struct condition *conditions, size_t count,
                        struct sink *next, struct error *err)
{
    struct filter *filter = xcalloc(1, sizeof *filter);
    *filter = (struct filter){.next = next, .conditions = conditions, .count = count};
    filter->spool.fd = -1;
    filter->sink = kind == FILTER_STATIC ? (struct sink){pass_time, keep_chosen, pass_end}
                                         : (struct sink){spool_time, spool_record, play_spool};
    if (kind == FILTER_DYNAMIC && open_spool(filter, err) < 0) {
        filter_free(&filter->sink);
        return NULL;
    }
    return &filter->sink;
}

void filter_free(struct sink *sink)
{
    struct filter *filter = (struct filter *)sink;
    if (filter->spool.fd >= 0)
        close(filter->spool.fd);
    log_writer_free(&filter->spool);
    series_map_free(&filter->chosen);
    members_free(&filter->members);
    free(filter->spool_name);
    free(filter);
}
