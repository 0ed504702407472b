#include "history_fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "history/plot.h"
#include "history/replay.h"

struct state_dir *store;
struct history_options store_options;
struct warnings store_warnings;
struct error store_error;

static struct buffer content;

void store_set_up(void)
{
    char path[] = "/tmp/glueq-history-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(path));
    store = state_open(path, 0, &store_error);
    ck_assert_ptr_nonnull(store);
    store_options = (struct history_options){UNLIMITED, UNLIMITED, HISTORY_DEFAULT_GAP_S};
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type;
    return walk->level > 0 ? remove(path) : 0;
}

void store_clear(void)
{
    ck_assert_int_eq(nftw(store->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    warnings_free(&store_warnings);
    store_warnings = (struct warnings){0};
}

void store_tear_down(void)
{
    store_clear();
    rmdir(store->path);
    state_close(store);
    buffer_free(&content);
}

int store_try(int64_t time, int64_t running)
{
    struct snapshot *snapshot = snapshot_new(time, "pbs", "PBS", NULL);
    snapshot->cluster.of[FIGURE_RUNNING_JOBS] = running;
    snapshot_add_queue(snapshot, "long")->figures.of[FIGURE_RUNNING_JOBS] = running;
    int result = state_lock(store, &store_error);
    if (result == 0)
        result =
            history_append(store, snapshot, time, &store_options, &store_warnings, &store_error);
    state_unlock(store);
    snapshot_free(snapshot);
    return result;
}

void store_add(int64_t time, int64_t running)
{
    ck_assert_msg(store_try(time, running) == 0, "%s", store_error.message);
}

struct one_series {
    struct sink sink;
    const char *key;
    struct sink *next;
};

static int pass_time(struct sink *sink, int64_t time, struct error *err)
{
    struct sink *next = ((struct one_series *)sink)->next;
    return next->time(next, time, err);
}

static int pass_record(struct sink *sink, const struct record *record, struct error *err)
{
    const struct one_series *only = (struct one_series *)sink;
    return slice_equal(record->key, slice_of(only->key))
               ? only->next->record(only->next, record, err)
               : 0;
}

static int pass_end(struct sink *sink, struct error *err)
{
    struct sink *next = ((struct one_series *)sink)->next;
    return next->end(next, err);
}

static int take_mean(void *context, int64_t start, const struct cell *cells, struct error *err)
{
    (void)start, (void)err;
    *(double *)context = cells[0].number;
    return 0;
}

double store_mean(const char *key, const char *field, int64_t start, int64_t end)
{
    double mean = NAN;
    struct archive archive;
    struct error err;
    if (archive_open_in(&archive, store, ARCHIVE_READ, &err) < 0) {
        ck_assert_int_eq(errno, ENOENT);
        return mean;
    }
    struct column column = {REDUCE_AVG, field};
    struct warnings advice = {0};
    struct sink *plot =
        plot_new(&(struct plot_options){end - start, &column, 1, take_mean, &mean, &advice});
    struct one_series only = {{pass_time, pass_record, pass_end}, key, plot};
    struct history_span span = {start, end, HISTORY_DEFAULT_GAP_S};
    ck_assert_int_eq(history_select(&archive, span, &only.sink, &store_warnings, &err), 0);
    plot_free(plot);
    warnings_free(&advice);
    archive_close(&archive);
    return mean;
}

static int64_t value_of(const char *key, int64_t time)
{
    double mean = store_mean(key, "RunningJobs", time, time + 1);
    return isnan(mean) ? NO_VALUE : (int64_t)mean;
}

int64_t store_value_at(int64_t time)
{
    int64_t value = value_of(HISTORY_CLUSTER_KEY, time);
    ck_assert_msg(value_of("queue:long", time) == value, "only part of a sample was read");
    return value;
}

static const char *in_history(const char *path)
{
    static char joined[256];
    snprintf(joined, sizeof joined, HISTORY_DIRECTORY "/%s", path);
    return joined;
}

bool store_has(const char *path)
{
    return faccessat(store->fd, in_history(path), F_OK, 0) == 0;
}

const char *store_text(const char *path)
{
    struct error err;
    buffer_truncate(&content, 0);
    ck_assert_msg(file_read(store->fd, in_history(path), SIZE_MAX, &content, &err) == 0, "%s",
                  err.message);
    return buffer_text(&content);
}

void store_write(const char *path, const char *text, size_t length)
{
    int fd = openat(store->fd, in_history(path), O_WRONLY | O_CREAT | O_TRUNC, 0644);
    ck_assert_int_eq(write_all(fd, text, length), 0);
    close(fd);
}
