#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/outputs.h"
#include "history/store.h"

struct delivery {
    struct invocation *call;
    const struct reading *reading;
    bool failed;
};

/* One destination's failure is told at once, and does not stop the others. */
static void note(struct delivery *delivery, int result, const struct error *err)
{
    if (result < 0) {
        cli_complain("", err->message);
        delivery->failed = true;
    }
}

static int add_to_history(struct invocation *call, const struct reading *reading, struct error *err)
{
    const struct history_config *history = &call->config->history;
    struct history_options options = {history->keep_s, history->compress_after_s, history->gap_s};
    if (state_lock(reading->state, err) < 0)
        return -1;
    int result = history_append(reading->state, reading->snapshot, reading->now, &options,
                                &call->warnings, err);
    state_unlock(reading->state);
    return result;
}

static void keep_state(struct delivery *delivery)
{
    const struct reading *reading = delivery->reading;
    const struct config *config = delivery->call->config;
    struct error err;
    if (reading->state && !reading->state->owned) {
        warnings_add(&delivery->call->warnings,
                     "no history or state is kept: %s belongs to another account",
                     reading->state->path);
        return;
    }
    /* The reading has warned of these two. */
    delivery->failed |= reading->not_stored || (config->snapshot.state_dir && !reading->state);
    if (reading->state && config->history.enabled)
        note(delivery, add_to_history(delivery->call, reading, &err), &err);
}

/* A format that has nothing to say leaves its file empty, so that no old figure looks current. */
static void write_file(struct delivery *delivery, const char *path, reading_renderer *render)
{
    if (!path)
        return;
    struct buffer text = {0};
    struct error err;
    struct stat old;
    /* The rename would put a file in place of a device or a link, such as /dev/stdout. */
    int result = lstat(path, &old) == 0 && !S_ISREG(old.st_mode)
                     ? fail(&err, "cannot replace %s: it is not a plain file", path)
                     : render(delivery->call, delivery->reading, &text, &err);
    if (result == 0)
        result = file_replace(AT_FDCWD, path, &text, STATE_PUBLIC, &err);
    note(delivery, result, &err);
    buffer_free(&text);
}

static void send_to_each(struct delivery *delivery, const char *const *destinations,
                         reading_sender *send)
{
    struct error err;
    for (; destinations && *destinations; destinations++)
        note(delivery, send(delivery->call, delivery->reading, *destinations, &err), &err);
}

static void deliver(struct delivery *delivery, const struct snapshot_config *to)
{
    write_file(delivery, to->ldif, render_ldif);
    write_file(delivery, to->xml, render_xml);
    write_file(delivery, to->json, render_json);
    write_file(delivery, to->statuscmd, render_statuscmd);
    write_file(delivery, to->prometheus, render_prometheus);
    write_file(delivery, to->report, render_report);
    send_to_each(delivery, to->ldap, send_ldap);
    send_to_each(delivery, to->apmon, send_apmon); /* last, as its pace can take minutes */
}

static enum exit_status run(struct invocation *call)
{
    struct reading reading;
    struct delivery delivery = {call, &reading, false};
    enum exit_status status =
        reading_take(call, (struct reading_request){.needs_cluster = true}, &reading);
    if (status != EXIT_USAGE) {
        keep_state(&delivery);
        if (!call->config->scheduler.replay)
            deliver(&delivery, &call->config->snapshot);
    }
    reading_free(&reading);
    return status == EXIT_DONE && delivery.failed ? EXIT_FAILED : status;
}

const struct cli_command command_snapshot = {
    .name = "snapshot",
    .summary = "for cron: one query for the state, the history and all destinations",
    .description =
        "Asks the scheduler once. Stores the figures and adds them to the history, then\n"
        "writes each file and feeds each destination that [snapshot] names. One that\n"
        "fails does not stop the others. Prints nothing when all is well.\n\n"
        "With --replay, the configured files and destinations are left alone.\n",
    .run = run,
};
