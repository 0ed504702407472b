#include "pipeline/delivery.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "apmon/sender.h"
#include "base/file.h"
#include "base/password.h"
#include "base/text.h"
#include "format/json.h"
#include "format/monalisa.h"
#include "format/prometheus.h"
#include "history/store.h"
#include "ldif/ldap_push.h"
#include "ldif/ldif.h"
#include "pipeline/planning.h"
#include "report/dashboard.h"

/* Under a quarter of what `pending` may spend, since the dashboard can be drawn every minute. */
#define DASHBOARD_STEPS 200000000

static int render_ldif(const struct query_result *result, struct buffer *out, struct error *err)
{
    (void)err;
    if (query_published(result))
        format_ldif(query_published(result), result->config, out);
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

static int render_statuscmd(const struct query_result *result, struct buffer *out,
                            struct error *err)
{
    (void)err;
    if (result->snapshot)
        format_statuscmd(result->snapshot, MONALISA_QUEUES, out);
    return 0;
}

static int render_prometheus(const struct query_result *result, struct buffer *out,
                             struct error *err)
{
    (void)err;
    format_prometheus(result->snapshot, out);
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
    dashboard_add_page(out, &(struct dashboard){config, result->now, plan, result->snapshot,
                                                result->last_answer_time, trend});
    if (plan)
        plan_free(plan);
    free(trend);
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
    struct apmon_parameter parameters[FIGURE_COUNT];
    for (size_t i = 0; i < node->parameter_count; i++) {
        const struct monalisa_parameter *from = &node->parameters[i];
        bool is_time = figure_table[from->figure].unit == UNIT_SECONDS;
        enum apmon_type type = from->text ? APMON_STRING : is_time ? APMON_REAL64 : APMON_INT32;
        parameters[i] =
            (struct apmon_parameter){from->name, type, from->text, (double)from->number};
    }
    struct apmon_message message = {node->cluster, node->name, parameters, node->parameter_count,
                                    node->time};
    return apmon_send(sender, &message, err);
}

int send_apmon(const struct query_result *result, const char *destination, struct error *err)
{
    if (!result->snapshot)
        return 0;
    const char *password_file = result->config->snapshot.apmon_password_file;
    char *password = NULL;
    struct apmon_address address;
    if (apmon_parse_address(destination, &address, err) < 0 ||
        (password_file && !(password = password_read(password_file, err))))
        return -1;

    struct apmon_sender sender;
    int status = apmon_open(&sender, &address, password, err);
    if (status == 0) {
        status = monalisa_visit(result->snapshot, send_node, &sender, err);
        apmon_close(&sender);
    }
    free(password);
    return status;
}

static void warn_if_public(const struct query_result *result, const char *password_file)
{
    struct stat status;
    if (password_file && stat(password_file, &status) == 0 && (status.st_mode & S_IROTH))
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

static void add_to_history(const struct query_result *result, struct warnings *failures)
{
    const struct history_config *history = &result->config->history;
    struct history_options options = {history->keep_s, history->compress_after_s, history->gap_s};
    struct error err;
    if (state_lock(result->state, &err) < 0 ||
        history_append(result->state, result->snapshot, result->now, &options, result->warnings,
                       &err) < 0)
        warnings_add(failures, "%s", err.message);
    state_unlock(result->state);
    planning_note_use(result);
}

/* A format that has nothing to say leaves its file empty, so that no old figure looks current. */
static void write_file(const struct query_result *result, const struct format *format,
                       struct warnings *failures)
{
    const char *path = format_path(format, result->config);
    struct buffer text = {0};
    struct error err;
    if (path && !file_is_replaceable(path))
        warnings_add(failures, "cannot replace %s: it is not a plain file", path);
    else if (path && (format->render(result, &text, &err) < 0 ||
                      file_replace(AT_FDCWD, path, &text, STATE_PUBLIC, &err) < 0))
        warnings_add(failures, "%s", err.message);
    buffer_free(&text);
}

static void send_to_each(const struct query_result *result, const char *const *destinations,
                         result_sender *send, struct warnings *failures)
{
    struct error err;
    for (; destinations && *destinations; destinations++)
        if (send(result, *destinations, &err) < 0)
            warnings_add(failures, "%s", err.message);
}

bool deliver(const struct query_result *result, struct warnings *failures)
{
    const struct snapshot_config *to = &result->config->snapshot;
    if (result->state && !result->state->owned)
        warnings_add(result->warnings, "no history or state is kept: %s belongs to another account",
                     result->state->path);
    else if (result->state && result->config->history.enabled)
        add_to_history(result, failures);

    if (!result->config->scheduler.replay) {
        for (const struct format *format = formats; format->name; format++)
            write_file(result, format, failures);
        send_to_each(result, to->ldap, send_ldap, failures);
        send_to_each(result, to->apmon, send_apmon, failures); /* last: it can take minutes */
    }
    /* The query has warned of these two. */
    bool state_failed = result->not_stored || (to->state_dir && !result->state);
    return !state_failed && failures->count == 0;
}
