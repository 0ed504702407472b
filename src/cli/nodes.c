#include "format/nodes.h"

#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"

static int choose_states(const char *typed, unsigned *states, struct error *err)
{
    char *list = xstrdup(typed), *rest = list;
    int state = 0;
    *states = 0;
    for (char *word; state >= 0 && (word = strsep(&rest, ","));)
        if ((state = setting_choice(text_trim(word), node_state_names, err)) >= 0)
            *states |= 1U << state;
    free(list);
    return state < 0 ? fail_within(err, "--state") : 0;
}

static enum exit_status list(struct invocation *call, const struct query_result *result,
                             unsigned states)
{
    uint32_t queue;
    if (!cli_choose_queue(call, result->cluster, &queue))
        return EXIT_USAGE;
    struct node_groups groups = node_groups_find(result->cluster, result->snapshot, queue);
    if (cli_value(call, "json"))
        format_nodes_json(result->snapshot, &groups, states, &call->out);
    else
        format_nodes(result->snapshot, &groups, states, cli_use_colour(), &call->out);
    node_groups_free(&groups);
    return EXIT_DONE;
}

static enum exit_status run(struct invocation *call)
{
    const char *typed = cli_value(call, "state");
    unsigned states = ALL_NODE_STATES;
    if (typed && choose_states(typed, &states, &call->error) < 0)
        return EXIT_USAGE;
    struct query_result result;
    enum exit_status status =
        cli_query(call, (struct query_request){.needs_cluster = true}, &result);
    if (status == EXIT_DONE)
        status = list(call, &result, states);
    query_result_free(&result);
    return status;
}

const struct cli_command command_nodes = {
    .name = "nodes",
    .summary = "the nodes by state and kind, and why some are down",
    .usage = "[--state STATE] [--queue NAME] [--json]",
    .description =
        "Prints a row for the nodes of each state, kind and administrator's reason.\n"
        "CPUS, MEMORY and GPUS are those of one node: the least, where they differ a\n"
        "little. FREE is of them all. Empty columns are left out. The states are:\n\n"
        "  down               does not answer\n"
        "  offline            drained or closed by an administrator, or being provisioned\n"
        "  busy, free, idle   all, some or none of its CPUs are in use\n"
        "  other              any other state\n\n"
        "A closed node that is still full is \"busy, draining\". It counts as busy, and\n"
        "--state offline lists it too.\n",
    .options =
        (const struct cli_option[]){
            {"state", "STATE", "only this state, or several, as in down,offline"},
            {"queue", "NAME", "only this queue's nodes"},
            {"json", NULL, "print JSON"},
            {0},
        },
    .run = run,
};
