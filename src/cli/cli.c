#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "base/utf8.h"
#include "pipeline/delivery.h"

const char *cli_value(const struct invocation *call, const char *name)
{
    const struct cli_option *options = call->command->options;
    for (size_t i = 0; options && options[i].name; i++)
        if (text_equal(options[i].name, name))
            return call->option_values[i];
    return NULL;
}

enum exit_status cli_status(enum outcome outcome)
{
    return outcome == OUTCOME_DONE     ? EXIT_DONE
           : outcome == OUTCOME_FAILED ? EXIT_FAILED
                                       : EXIT_USAGE;
}

enum exit_status cli_query(struct invocation *call, struct query_request request,
                           struct query_result *result)
{
    query_run(call->config, request, &call->warnings, result);
    if (result->outcome != OUTCOME_DONE)
        call->error = result->failure;
    return cli_status(result->outcome);
}

enum exit_status cli_print(struct invocation *call)
{
    const struct format *format = format_named(call->command->name);
    struct query_result result;
    enum exit_status status = cli_query(call, format->request, &result);
    call->print_on_failure = status != EXIT_USAGE;
    if (status != EXIT_USAGE && format->render(&result, &call->out, &call->error) < 0) {
        call->print_on_failure = false;
        status = EXIT_FAILED;
    }
    query_result_free(&result);
    return status;
}

/* Frees `names`, which ends in NULL. */
static bool choose(struct invocation *call, const char *option, const char *what,
                   const char **names, uint32_t *index)
{
    const char *typed = cli_value(call, option);
    *index = NOT_FOUND;
    for (uint32_t i = 0; typed && names[i]; i++)
        if (text_equal(typed, names[i]))
            *index = i;
    bool valid = !typed || *index != NOT_FOUND;
    if (!valid && names[0])
        error_set(&call->error, "there is no %s '%.200s'; the nearest is '%.200s'", what, typed,
                  text_nearest(typed, names));
    else if (!valid)
        error_set(&call->error, "there is no %s '%.200s', nor any other", what, typed);
    free(names);
    return valid;
}

bool cli_choose_vo(struct invocation *call, uint32_t *vo)
{
    const char **names = xcalloc(call->config->vo_count + 1, sizeof *names);
    for (size_t i = 0; i < call->config->vo_count; i++)
        names[i] = call->config->vos[i].name;
    return choose(call, "vo", "configured VO", names, vo);
}

bool cli_choose_queue(struct invocation *call, const struct cluster *cluster, uint32_t *queue)
{
    const char **names = xcalloc(cluster->queue_count + 1, sizeof *names);
    for (size_t i = 0; i < cluster->queue_count; i++)
        names[i] = cluster->queues[i].name;
    return choose(call, "queue", "queue", names, queue);
}

void cli_complain(const char *prefix, const char *message)
{
    char *printable = utf8_printable(message);
    fprintf(stderr, "glueq: %s%s\n", prefix, printable);
    free(printable);
}

void cli_show_progress(const char *text)
{
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r\033[K%s", text);
}

void cli_show_replay(size_t submitted, size_t job_count)
{
    static int shown = -1;
    int percent = (int)(100 * submitted / job_count);
    if (percent == shown)
        return;
    char text[64];
    snprintf(text, sizeof text, "Replaying %zu jobs: %d%%", job_count, percent);
    cli_show_progress(text);
    shown = percent;
}

bool cli_use_colour(void)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
           !(terminal && text_equal(terminal, "dumb"));
}
