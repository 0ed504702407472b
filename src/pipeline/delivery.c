#include "pipeline/delivery.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "apmon/sender.h"
#include "base/file.h"
#include "base/password.h"
#include "base/task.h"
#include "base/text.h"
#include "format/json.h"
#include "format/prometheus.h"
#include "history/store.h"
#include "ldif/ldap_push.h"
#include "ldif/ldif.h"
#include "pipeline/planning.h"
#include "report/dashboard.h"

/* Under a quarter of what `pending` may spend, since the dashboard can be drawn every minute. */
#define DASHBOARD_STEPS 200000000

/* An empty file in the state directory, dated by the latest query that was delivered. */
#define DELIVERY_MARK "delivered"

static int render_ldif(const struct query_result *result, struct buffer *out, struct error *err)
{
    (void)err;
    if (query_published(result))
        format_ldif(query_published(result), result->config, out, NULL);
    return 0;
}

static int render_xml(const struct query_result *result, struct buffer *out, struct error *err)
{
    return result->snapshot ? format_xml(result->snapshot, out, err) : 0;
}

static int render_json(const struct query_result *result, struct buffer *out, struct error *err)
{
    (void)err;
    if (result->snapshot)
        json_add_document(out, json_of_snapshot(result->snapshot), JSON_INDENT(2));
    return 0;
}

struct monalisa_news monalisa_news_of(const struct query_result *result)
{
    if (result->snapshot)
        return monalisa_figures(result->snapshot);
    const char *scheduler = result->fallback  ? result->fallback->scheduler
                            : result->backend ? result->backend
                                              : result->config->scheduler.backend;
    return (struct monalisa_news){result->fallback, false, scheduler ? scheduler : PACKAGE_NAME,
                                  result->now};
}

static int render_statuscmd(const struct query_result *result, struct buffer *out,
                            struct error *err)
{
    (void)err;
    format_statuscmd(monalisa_news_of(result), MONALISA_QUEUES, out);
    return 0;
}

static int render_prometheus(const struct query_result *result, struct buffer *out,
                             struct error *err)
{
    (void)err;
    format_prometheus(result->snapshot,
                      (struct query_attempt){result->asked_time, result->query_ms}, out);
    return 0;
}

static int render_report(const struct query_result *result, struct buffer *out, struct error *err)
{
    (void)err;
    const struct config *config = result->config;
    struct trend *trend = NULL;
    if (result->state && config->history.enabled)
        trend = trend_read(result->state, result->now, config->history.gap_s, result->warnings);
    struct plan *plan = NULL;
    if (result->cluster)
        plan = planning_make(result, (struct plan_options){.step_budget = DASHBOARD_STEPS});
    dashboard_add_page(
        out, &(struct dashboard){
                 .config = config,
                 .now = result->now,
                 .plan = plan,
                 .snapshot = result->snapshot,
                 .trend = trend,
                 .last_answer_time = result->last_answer_time,
                 .last_snapshot = result->fallback,
                 .jobs_are_hidden = !result->snapshot && result->failure.kind == ERROR_JOBS_HIDDEN,
             });
    if (plan)
        plan_free(plan);
    trend_free(trend);
    return 0;
}

#define KEY(name) #name, offsetof(struct snapshot_config, name)

const struct format formats[] = {
    {KEY(ldif), render_ldif, {0}},
    {KEY(xml), render_xml, {0}},
    {KEY(json), render_json, {0}},
    {KEY(statuscmd), render_statuscmd, {0}},
    {KEY(prometheus), render_prometheus, {0}},
    {KEY(report), render_report, {.needs_cluster = true}},
    {0},
};

const struct format *format_named(const char *name)
{
    for (const struct format *format = formats; format->name; format++)
        if (text_equal(format->name, name))
            return format;
    return NULL;
}

const char *format_path(const struct format *format, const struct config *config)
{
    return *(const char *const *)((const char *)&config->snapshot + format->path_offset);
}

static int send_node(void *sender, const struct monalisa_node *node, struct error *err)
{
    struct apmon_parameter parameters[COUNT_OF(node->parameters)];
    for (size_t i = 0; i < node->parameter_count; i++) {
        const struct monalisa_parameter *from = &node->parameters[i];
        bool is_time = from->unit == UNIT_SECONDS;
        enum apmon_type type = from->text ? APMON_STRING : is_time ? APMON_REAL64 : APMON_INT32;
        parameters[i] =
            (struct apmon_parameter){from->name, type, from->text, (double)from->number};
    }
    struct apmon_message message = {node->cluster, node->name, parameters, node->parameter_count,
                                    node->time};
    return apmon_send(sender, &message, err);
}

struct apmon_connection {
    const char *destination, *password_file;
    char *password;
    struct apmon_sender sender;
};

static int connect_apmon(void *context, struct error *err)
{
    struct apmon_connection *to = context;
    struct apmon_address address;
    if (apmon_parse_address(to->destination, &address, err) < 0 ||
        (to->password_file && !(to->password = password_read(to->password_file, err))))
        return -1;
    return apmon_open(&to->sender, &address, to->password, err);
}

/* The sending itself cannot hang, and takes as long as MonALISA's pace demands. */
int send_apmon(const struct query_result *result, const char *destination, struct error *err)
{
    struct apmon_connection to = {.destination = destination,
                                  .password_file = result->config->snapshot.apmon_password_file};
    int status = task_run(connect_apmon, &to, result->config->scheduler.timeout_s, err);
    if (status == TASK_HUNG)
        error_add_context(err, "cannot look up %s%s", destination,
                          to.password_file ? ", or read its password" : "");
    if (status == 0) {
        status = monalisa_visit(monalisa_news_of(result), send_node, &to.sender, err);
        apmon_close(&to.sender);
    }
    free(to.password);
    return status < 0 ? -1 : 0;
}

static int is_public(void *path, struct error *err)
{
    (void)err;
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_IROTH);
}

/* If the file hangs, the push will tell. */
static void warn_if_public(const struct query_result *result, const char *password_file)
{
    struct error ignored;
    if (password_file && task_run(is_public, (char *)password_file, 0, &ignored) > 0)
        warnings_add(result->warnings, "everyone may read the password in %s: chmod o-r it",
                     password_file);
}

int send_ldap(const struct query_result *result, const char *destination, struct error *err)
{
    struct ldap_push push = {
        .uri = destination,
        .config = result->config,
        .snapshot = query_published(result),
        .may_delete = result->snapshot != NULL,
    };
    warn_if_public(result, result->config->ldap.password_file);
    warn_if_public(result, result->config->ldap.glue2_password_file);
    return push.snapshot ? ldap_push(&push, err) : 0;
}

static int find_later_delivery(void *context, struct error *err)
{
    (void)err;
    const struct query_result *result = context;
    return file_is_newer(result->state->fd, DELIVERY_MARK, result->started_ms);
}

/* Whether a run that asked later has delivered already. A replay has no place in that order. */
static bool is_overtaken(const struct query_result *result)
{
    struct error ignored; /* the query has told of a directory that hangs */
    return result->state && !result->config->scheduler.replay &&
           state_use(result->state, find_later_delivery, (void *)result, &ignored) > 0;
}

static void keep_state(const struct query_result *result, struct warnings *failures)
{
    const struct history_config *history = &result->config->history;
    struct history_options options = {history->keep_s, history->compress_after_s, history->gap_s};
    struct error err, ignored; /* on a full disk, the files' own dates still keep the order */
    int status = state_lock(result->state, &err);
    if (status == 0 && !is_overtaken(result)) {
        if (!result->config->scheduler.replay)
            state_replace_older(result->state, DELIVERY_MARK, &(struct buffer){0},
                                result->started_ms, &ignored);
        if (history->enabled)
            status = history_append(result->state, result->snapshot, result->now, &options,
                                    result->warnings, &err);
    }
    if (status < 0)
        warnings_add(failures, "%s", err.message);
    state_unlock(result->state);
    if (status == 0 && history->enabled)
        planning_note_use(result);
}

struct file_delivery {
    const char *path;
    struct buffer text;
    int64_t since_ms;
    struct task *task;
};

/* An empty file needs no room. If its directory is closed, the file itself may still be open. */
static bool empty_file(const struct file_delivery *file)
{
    struct error ignored;
    return file_replace_older(AT_FDCWD, file->path, &(struct buffer){0}, STATE_PUBLIC,
                              file->since_ms, &ignored) >= 0 ||
           unlink(file->path) == 0 || truncate(file->path, 0) == 0;
}

/* Old figures must not stay where new ones cannot be written. Their room may then be enough. */
static int write_file(void *context, struct error *err)
{
    struct file_delivery *file = context;
    if (!file_is_replaceable(file->path))
        return fail(err, "cannot replace %s: it is not a plain file", file->path);
    file_remove_drafts(file->path);
    int status =
        file_replace_older(AT_FDCWD, file->path, &file->text, STATE_PUBLIC, file->since_ms, err);
    if (status < 0 && empty_file(file))
        status = file_replace_older(AT_FDCWD, file->path, &file->text, STATE_PUBLIC, file->since_ms,
                                    err);
    buffer_free(&file->text);
    return status;
}

/* Side by side, so that one that hangs holds up no other. A format that has nothing to say leaves
 * its file empty. */
static void write_files(const struct query_result *result, struct warnings *failures)
{
    struct file_delivery files[COUNT_OF(formats)] = {0};
    struct error err;
    for (size_t i = 0; formats[i].name; i++) {
        struct file_delivery *file = &files[i];
        *file = (struct file_delivery){.path = format_path(&formats[i], result->config),
                                       .since_ms = result->started_ms};
        if (!file->path)
            continue;
        if (formats[i].render(result, &file->text, &err) < 0) {
            warnings_add(failures, "%s", err.message);
            buffer_free(&file->text);
        }
        file->task = task_start(write_file, file, result->config->scheduler.timeout_s);
    }
    for (struct file_delivery *file = files; file != files + COUNT_OF(files); file++) {
        int status = file->task ? task_await(file->task, &err) : 0;
        if (status == TASK_HUNG)
            error_add_context(&err, "cannot write %s", file->path);
        if (status < 0)
            warnings_add(failures, "%s", err.message);
        buffer_free(&file->text);
    }
}

static void send_to_each(const struct query_result *result, const char *const *destinations,
                         result_sender *send, struct warnings *failures)
{
    struct error err;
    for (; destinations && *destinations && !is_overtaken(result); destinations++)
        if (send(result, *destinations, &err) < 0)
            warnings_add(failures, "%s", err.message);
}

bool deliver(const struct query_result *result, struct warnings *failures)
{
    const struct snapshot_config *to = &result->config->snapshot;
    if (result->state && !result->state->owned)
        warnings_add(result->warnings, "no history or state is kept: %s belongs to another account",
                     result->state->path);
    else if (result->state)
        keep_state(result, failures);

    if (!result->config->scheduler.replay) {
        write_files(result, failures);
        send_to_each(result, to->ldap, send_ldap, failures);
        send_to_each(result, to->apmon, send_apmon, failures); /* last: it can take minutes */
    }
    /* The query has warned of these two. */
    bool state_failed = result->not_stored || (to->state_dir && !result->state);
    return !state_failed && failures->count == 0;
}
