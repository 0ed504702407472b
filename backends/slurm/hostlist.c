#include "backends/slurm/hostlist.h"

#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "base/number.h"

#define HOST_LENGTH_LIMIT 255

struct expansion {
    host_handler *handle;
    void *context;
    const char *list;
    struct buffer host;
    const char *pattern_end; /* of the pattern that gave the last host */
};

struct range {
    int64_t first, last;
    int width; /* numbers are filled with zeros up to it */
};

static int refuse(const struct expansion *expansion, struct error *err)
{
    return fail(err, "bad list of nodes '%.80s'", expansion->list);
}

/* Reads 7 or 001-003, and stops at the ',' or ']' that must follow. */
static bool scan_range(const char **cursor, struct range *range)
{
    const char *digits = *cursor;
    if (!scan_count(cursor, &range->first))
        return false;
    range->width = (int)min64(*cursor - digits, HOST_LENGTH_LIMIT + 1);
    range->last = range->first;
    if (**cursor == '-') {
        ++*cursor;
        if (!scan_count(cursor, &range->last))
            return false;
    }
    return range->first <= range->last && range->last < INT64_MAX &&
           (**cursor == ',' || **cursor == ']');
}

/* Completes the host in every way that the rest of its pattern allows. */
/* NOLINTNEXTLINE(misc-no-recursion): each level adds to a name of bounded length */
static int expand(struct expansion *expansion, const char *pattern, struct error *err)
{
    struct buffer *host = &expansion->host;
    const char *next = pattern + strcspn(pattern, "[,");
    buffer_add(host, pattern, (size_t)(next - pattern));
    if (host->length > HOST_LENGTH_LIMIT || (*next != '[' && host->length == 0))
        return refuse(expansion, err);
    if (*next != '[') {
        expansion->pattern_end = next;
        return expansion->handle(expansion->context, host->bytes, err);
    }

    const char *closing = strchr(next, ']');
    for (size_t stem = host->length; next != closing;) {
        struct range range;
        next++;
        if (!closing || !scan_range(&next, &range))
            return refuse(expansion, err);
        for (int64_t number = range.first; number <= range.last; number++) {
            buffer_truncate(host, stem);
            buffer_printf(host, "%0*" PRId64, range.width, number);
            if (expand(expansion, closing + 1, err) < 0)
                return -1;
        }
    }
    return 0;
}

int hostlist_expand(const char *list, host_handler *handle, void *context, struct error *err)
{
    struct expansion expansion = {handle, context, list, {0}, list};
    int result = 0;
    while (*list && result == 0) {
        buffer_truncate(&expansion.host, 0);
        result = expand(&expansion, list, err);
        list = expansion.pattern_end + (*expansion.pattern_end == ',');
    }
    buffer_free(&expansion.host);
    return result;
}
