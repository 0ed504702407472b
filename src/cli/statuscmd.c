#include "format/statuscmd.h"
#include "cli/outputs.h"
#include "format/monalisa.h"

static const char *const clusters[] = {MONALISA_QUEUES, MONALISA_VOS, MONALISA_CLUSTER, NULL};

/* The index in `clusters`, or -1. */
static int chosen_cluster(const struct invocation *call, struct error *err)
{
    const char *name = cli_value(call, "cluster");
    int index = name ? setting_choice(name, clusters, err) : 0;
    return index < 0 ? fail_within(err, "--cluster") : index;
}

int render_statuscmd(struct invocation *call, const struct reading *reading, struct buffer *out,
                     struct error *err)
{
    int index = chosen_cluster(call, err);
    if (index >= 0 && reading->snapshot)
        format_statuscmd(reading->snapshot, clusters[index], out);
    return index < 0 ? -1 : 0;
}

static enum exit_status run(struct invocation *call)
{
    if (chosen_cluster(call, &call->error) < 0)
        return EXIT_USAGE;
    return reading_print(call, (struct reading_request){0}, render_statuscmd);
}

const struct cli_command command_statuscmd = {
    .name = "statuscmd",
    .summary = "text for MonALISA's stock module monStatusCmd",
    .usage = "[--cluster NAME]",
    .description = "Prints a line of names and values for each queue, then DONE. Unknown and\n"
                   "unlimited figures are left out.\n",
    .options =
        (const struct cli_option[]){
            {"cluster", "NAME", "Queues (the default), QueueVOs or Scheduler"}, {0}},
    .run = run,
};
