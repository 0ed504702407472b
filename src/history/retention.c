#include "history/retention.h"

#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"

/* Bytes after which a run leaves further logs to the next, since it holds the lock. */
#define COMPRESSION_BUDGET ((size_t)32 << 20)
#define DAYS_TO_CONFIRM 7
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8

/* The log goes first: readers pass over a lone checkpoint at the start of a history. */
static int remove_day(const struct archive *archive, int64_t day, struct error *err)
{
    static const char *const suffixes[] = {ARCHIVE_PACKED_LOG, ARCHIVE_LOG,
                                           ARCHIVE_PACKED_CHECKPOINT, ARCHIVE_CHECKPOINT};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (archive_remove(archive, day, suffixes[i], err) < 0)
            return -1;
    return 0;
}

static void add_deflated(struct buffer *out, z_stream *stream, int flush)
{
    unsigned char chunk[16384];
    do {
        stream->next_out = chunk;
        stream->avail_out = sizeof chunk;
        deflate(stream, flush);
        buffer_add(out, chunk, sizeof chunk - stream->avail_out);
    } while (stream->avail_out == 0);
}

/* The count of bytes read, or -1. */
static ssize_t add_gzipped(struct buffer *out, int fd)
{
    z_stream stream = {0};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    unsigned char chunk[16384];
    ssize_t got, total = 0;
    for (; (got = read(fd, chunk, sizeof chunk)) > 0; total += got) {
        stream.next_in = chunk;
        stream.avail_in = (unsigned)got;
        add_deflated(out, &stream, Z_NO_FLUSH);
    }
    add_deflated(out, &stream, Z_FINISH);
    deflateEnd(&stream);
    return got < 0 ? -1 : total;
}

/* Readers prefer the plain log, which stays until its copy is whole. */
static int compress_log(const struct archive *archive, int64_t day, size_t *spent,
                        struct error *err)
{
    int fd = archive_open_file(archive, day, ARCHIVE_LOG, err);
    if (fd < 0)
        return -1;
    struct buffer packed = {0};
    ssize_t length = add_gzipped(&packed, fd);
    close(fd);
    int result = length < 0 ? fail(err, "cannot read a log in %s to compress it", archive->path)
                            : archive_replace(archive, day, ARCHIVE_PACKED_LOG, &packed, err);
    buffer_free(&packed);
    if (result < 0)
        return -1;
    *spent += (size_t)length;
    return archive_remove(archive, day, ARCHIVE_LOG, err);
}

/* For how many seconds the days up to the one at `index` may seem older than they are. A run of
 * days without a log is what a clock that jumped ahead leaves, so it counts only once enough days
 * have followed it. `today` ends the count whether it has a log or not. */
static int64_t doubtful_s(const struct archive *archive, size_t index, int64_t today)
{
    int64_t later = today, doubtful_days = 0, days_seen = 0;
    for (size_t i = archive->day_count; i-- > index && days_seen < DAYS_TO_CONFIRM;) {
        int64_t day = archive->days[i].day;
        if (day >= today)
            continue;
        doubtful_days += later - day > 1 ? later - day + 1 : 0;
        later = day;
        days_seen++;
    }
    return doubtful_days * DAY_S;
}

void retention_apply(const struct archive *archive, const struct history_options *options,
                     int64_t now, int64_t trusted, struct warnings *warnings)
{
    size_t spent = 0;
    for (size_t i = 0; i < archive->day_count; i++) {
        const struct archive_day *day = &archive->days[i];
        int64_t end = (day->day + 1) * DAY_S;
        struct error err;
        int result = 0;
        if (trusted - end >= options->keep_s &&
            trusted - end - doubtful_s(archive, i, trusted / DAY_S) >= options->keep_s)
            result = remove_day(archive, day->day, &err);
        else if (now - end >= options->compress_after_s && day->has_plain_log &&
                 spent < COMPRESSION_BUDGET)
            result = compress_log(archive, day->day, &spent, &err);
        if (result < 0) {
            warnings_add(warnings, "%s", err.message);
            spent = COMPRESSION_BUDGET; /* a full disk would fail them all */
        }
    }
}
