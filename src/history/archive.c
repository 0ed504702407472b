#include "history/archive.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/gzip.h"
#include "base/number.h"
#include "base/text.h"
#include "history/record.h"

#define FOLDER_MODE 0755
#define YEAR_DAYS_MAX 366

struct place {
    char year[16], name[32];
};

static struct place place_of(int64_t day, const char *suffix)
{
    time_t midnight = day * DAY_S;
    struct tm date = {0};
    struct place place;
    gmtime_r(&midnight, &date);
    snprintf(place.year, sizeof place.year, "%d", date.tm_year + 1900);
    snprintf(place.name, sizeof place.name, "%d%s", date.tm_yday, suffix);
    return place;
}

static int64_t first_day_of(int64_t year)
{
    return timegm(&(struct tm){.tm_year = (int)year - 1900, .tm_mday = 1}) / DAY_S;
}

char *archive_path(const struct archive *archive, int64_t day, const char *suffix)
{
    struct place place = place_of(day, suffix);
    return xasprintf("%s/%s/%s", archive->path, place.year, place.name);
}

static int fail_at(const char *action, const struct archive *archive, int64_t day,
                   const char *suffix, const char *reason, struct error *err)
{
    int cause = errno;
    char *path = archive_path(archive, day, suffix);
    if (!reason)
        reason = cause == ELOOP ? "it is a link" : strerror(cause);
    error_set(err, "cannot %s %s: %s", action, path, reason);
    free(path);
    errno = cause;
    return -1;
}

static void close_keeping_errno(int fd)
{
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
}

/* O_NONBLOCK: a FIFO in a file's place must not hang us. */
static int open_flags(const struct archive *archive)
{
    return O_CLOEXEC | O_NONBLOCK | (archive->access == ARCHIVE_ANYWHERE ? 0 : O_NOFOLLOW);
}

static int open_folder(const struct archive *archive, int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | open_flags(archive));
}

static int make_folder(const struct archive *archive, int parent, const char *name)
{
    mode_t mask = umask(0); /* not a chmod afterwards, which a kill could prevent */
    int made = mkdirat(parent, name, FOLDER_MODE);
    umask(mask);
    if (made == 0)
        fsync(parent);
    return made == 0 || errno == EEXIST ? open_folder(archive, parent, name) : -1;
}

static int open_in_year(const struct archive *archive, int64_t day, const char *suffix, int flags)
{
    struct place place = place_of(day, suffix);
    int year = open_folder(archive, archive->fd, place.year);
    int fd = year < 0 ? -1 : openat(year, place.name, flags | open_flags(archive));
    close_keeping_errno(year);
    return fd;
}

struct year_listing {
    bool has_file[YEAR_DAYS_MAX], has_log[YEAR_DAYS_MAX], has_plain_log[YEAR_DAYS_MAX];
    bool is_new[YEAR_DAYS_MAX];
};

static void note_file(struct year_listing *listing, const char *name)
{
    static const char *const suffixes[] = {ARCHIVE_LOG,        ARCHIVE_PACKED_LOG,
                                           ARCHIVE_CHECKPOINT, ARCHIVE_PACKED_CHECKPOINT,
                                           ARCHIVE_NEW,        NULL};
    const char *suffix = name;
    int64_t day;
    if (!scan_count(&suffix, &day) || day >= YEAR_DAYS_MAX || !text_listed(suffix, suffixes) ||
        (name[0] == '0' && suffix > name + 1))
        return;
    listing->has_file[day] = true;
    listing->is_new[day] |= text_equal(suffix, ARCHIVE_NEW);
    listing->has_log[day] |= text_starts_with(suffix, ARCHIVE_LOG);
    listing->has_plain_log[day] |= text_equal(suffix, ARCHIVE_LOG);
}

/* What a run left that was making the day. */
static void clear_new_day(const struct archive *archive, int64_t day, bool has_log)
{
    struct error ignored; /* the next run tries again */
    if (has_log || archive_remove(archive, day, ARCHIVE_CHECKPOINT, &ignored) == 0)
        archive_remove(archive, day, ARCHIVE_NEW, &ignored);
}

static int list_year(struct archive *archive, const char *name, int64_t year)
{
    int fd = open_folder(archive, archive->fd, name);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        close_keeping_errno(fd);
        return errno == ENOENT ? 0 : -1; /* expired just now */
    }
    struct year_listing listing = {0};
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (archive->access == ARCHIVE_WRITE && text_ends_with(entry->d_name, ".tmp"))
            unlinkat(fd, entry->d_name, 0);
        note_file(&listing, entry->d_name);
    }
    closedir(folder);

    int64_t first = first_day_of(year), length = first_day_of(year + 1) - first;
    for (int64_t i = 0; i < length; i++) {
        if (listing.is_new[i] && archive->access == ARCHIVE_WRITE)
            clear_new_day(archive, first + i, listing.has_log[i]);
        if (listing.has_log[i] || (listing.has_file[i] && !listing.is_new[i]))
            *APPEND(archive->days, archive->day_count) =
                (struct archive_day){first + i, listing.has_log[i], listing.has_plain_log[i]};
    }
    return 0;
}

static int list_days(struct archive *archive, struct error *err)
{
    struct dirent **entries;
    int count = scandirat(archive->fd, ".", &entries, NULL, alphasort), cause = 0;
    if (count < 0)
        return fail(err, "cannot read %s: %s", archive->path, strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        int64_t year;
        if (!cause && strlen(name) == 4 && parse_count(name, 9999, &year) && year >= 1970 &&
            list_year(archive, name, year) < 0) {
            cause = errno;
            error_set(err, "cannot read %s/%s: %s", archive->path, name, strerror(cause));
        }
        free(entries[i]);
    }
    free(entries);
    errno = cause;
    return cause ? -1 : 0;
}

int archive_open(struct archive *archive, int parent, const char *name, const char *path,
                 enum archive_access access, struct error *err)
{
    *archive = (struct archive){.path = xstrdup(path), .access = access};
    archive->fd = (access == ARCHIVE_WRITE ? make_folder : open_folder)(archive, parent, name);
    if (archive->fd >= 0 && list_days(archive, err) == 0)
        return 0;
    int cause = errno;
    if (archive->fd < 0)
        error_set(err, "cannot open the history %s: %s", path, strerror(cause));
    archive_close(archive);
    errno = cause;
    return -1;
}

int archive_open_in(struct archive *archive, const struct state_dir *state,
                    enum archive_access access, struct error *err)
{
    char *path = xasprintf("%s/" HISTORY_DIRECTORY, state->path);
    int result = archive_open(archive, state->fd, HISTORY_DIRECTORY, path, access, err);
    free(path);
    return result;
}

size_t archive_logged_count(const struct archive *archive)
{
    size_t count = archive->day_count;
    while (count > 0 && !archive->days[count - 1].has_log)
        count--;
    return count;
}

void archive_close(struct archive *archive)
{
    close_keeping_errno(archive->fd);
    free(archive->path);
    free(archive->days);
    *archive = (struct archive){.fd = -1};
}

int archive_open_file(const struct archive *archive, int64_t day, const char *suffix,
                      struct error *err)
{
    int fd = open_in_year(archive, day, suffix, O_RDONLY);
    if (fd < 0 && errno == ENOENT) {
        char packed[16];
        snprintf(packed, sizeof packed, "%s.gz", suffix);
        fd = open_in_year(archive, day, packed, O_RDONLY);
    }
    return fd < 0 ? fail_at("read", archive, day, suffix, NULL, err) : fd;
}

int archive_read(const struct archive *archive, int64_t day, const char *suffix, size_t limit,
                 struct buffer *out, struct error *err)
{
    int fd = archive_open_file(archive, day, suffix, err);
    if (fd < 0)
        return -1;
    struct gzip_reader file = gzip_open(fd);
    for (size_t length; out->length <= limit && (length = gzip_next(&file)) > 0;)
        buffer_add(out, file.chunk, length);
    gzip_close(&file);
    const char *fault = out->length > limit ? strerror(EFBIG) : file.fault;
    return fault ? fail_at("read", archive, day, suffix, fault, err) : 0;
}

int archive_replace(const struct archive *archive, int64_t day, const char *suffix,
                    const struct buffer *content, struct error *err)
{
    struct place place = place_of(day, suffix);
    int year = make_folder(archive, archive->fd, place.year);
    bool done = year >= 0 && file_replace(year, place.name, content, STATE_PUBLIC, err) == 0;
    if (done)
        fsync(year); /* not every file system can */
    close_keeping_errno(year);
    return done ? 0 : fail_at("write", archive, day, suffix, NULL, err);
}

int archive_append(const struct archive *archive, int64_t day, const char *suffix,
                   const struct buffer *content, struct error *err)
{
    int fd = open_in_year(archive, day, suffix, O_WRONLY | O_APPEND);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    int result = 0;
    if (size < 0 || write_all(fd, content->bytes, content->length) < 0 || fdatasync(fd) < 0)
        result = fail_at("write", archive, day, suffix, NULL, err);
    if (result < 0 && size >= 0 && ftruncate(fd, size) < 0)
        error_add_context(err, "an unfinished sample stays until the next run");
    close_keeping_errno(fd);
    return result;
}

int archive_remove(const struct archive *archive, int64_t day, const char *suffix,
                   struct error *err)
{
    struct place place = place_of(day, suffix);
    int year = open_folder(archive, archive->fd, place.year);
    bool gone = (year >= 0 && unlinkat(year, place.name, 0) == 0) || errno == ENOENT;
    close_keeping_errno(year);
    if (!gone)
        return fail_at("remove", archive, day, suffix, NULL, err);
    unlinkat(archive->fd, place.year, AT_REMOVEDIR);
    return 0;
}
