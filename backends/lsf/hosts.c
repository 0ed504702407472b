#include "backends/lsf/hosts.h"

#include <stdlib.h>

#include "backends/lsf/queues.h"
#include "base/number.h"
#include "base/text.h"

#define NO_GROUPS "host group defined" /* after "No " or "No user/" */

enum column {
    NAME,
    STATUS,
    SLOTS,
    USED, /* with the slots of suspended jobs, and reserved ones */
    COLUMN_COUNT,
};

static const char *const headings[] = {"HOST_NAME", "STATUS", "MAX", "NJOBS", NULL};

/* What a host that is not `ok` is like. It has no free slot. */
static enum node_state closed_state(const struct lsf_hosts *hosts, const char *status)
{
    static const struct {
        const char *status;
        enum node_state state;
    } states[] = {
        {"closed_Full", NODE_BUSY},     {"closed_Excl", NODE_BUSY},   {"closed_Cu_excl", NODE_BUSY},
        {"closed_Busy", NODE_BUSY},     {"closed_Adm", NODE_OFFLINE}, {"closed_Lock", NODE_OFFLINE},
        {"closed_Wind", NODE_OFFLINE},  {"closed_EGO", NODE_OFFLINE}, {"closed_RC", NODE_OFFLINE},
        {"closed_Power", NODE_OFFLINE}, {"closed_LIM", NODE_OTHER},   {"unlicensed", NODE_OTHER},
        {"unavail", NODE_DOWN},         {"unreach", NODE_DOWN},
    };
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (text_equal(status, states[i].status))
            return states[i].state;
    warnings_add(hosts->warnings, "bhosts: hosts in the unknown state '%.40s' count as other",
                 status);
    return NODE_OTHER;
}

/* `slots` is UNKNOWN where LSF sets no limit. */
static struct node describe(const struct lsf_hosts *hosts, const char *status, int64_t slots,
                            int64_t used)
{
    struct node node = node_of_cpus(slots != 0 || used > 0 ? "" : NULL, slots, 0);
    if (text_equal(status, "ok")) {
        node.state = node_state_by_use(used, slots == UNKNOWN ? UNLIMITED : slots);
        node.free.of[RESOURCE_CORES] = slots == UNKNOWN ? UNKNOWN : max64(slots - used, 0);
        return node;
    }
    node.state = closed_state(hosts, status);
    if (node.state == NODE_DOWN)
        node.total_cpus = 0;
    else if (node.state != NODE_BUSY)
        node.total_cpus = slots == UNKNOWN ? used : min64(used, slots);
    if (node.state == NODE_OFFLINE && slots > 0 && used >= slots)
        node.state = NODE_BUSY;
    node.availability = node.state == NODE_OFFLINE ? NODE_DRAINING : NODE_OPEN;
    return node;
}

static int read_host(void *context, char *line, struct error *err)
{
    struct lsf_hosts *hosts = context;
    const char *cell[COLUMN_COUNT];
    int result = lsf_table_read(&hosts->table, line, cell, err);
    if (result <= 0 || text_equal(cell[NAME], LSF_LOST_AND_FOUND))
        return result < 0 ? -1 : 0;
    int64_t slots, used;
    if (lsf_cell_limit(cell[SLOTS], "MAX", &slots, err) < 0 ||
        lsf_cell_count(cell[USED], "NJOBS", &used, err) < 0)
        return -1;
    struct node node = describe(hosts, cell[STATUS], slots == UNLIMITED ? UNKNOWN : slots, used);
    if (node.total_cpus == UNKNOWN)
        warnings_add(hosts->warnings, "bhosts: some hosts have no MXJ, so their CPUs are unknown");
    else if (node.size.of[RESOURCE_CORES] == UNKNOWN) /* MXJ = ! on a host that has never been up */
        node.size.of[RESOURCE_CORES] = node.total_cpus;
    size_t known = hosts->names.count;
    if (intern_add(&hosts->names, cell[NAME]) == known)
        *APPEND(hosts->nodes, known) = node;
    return 0;
}

static int end_hosts(void *context, struct error *err)
{
    return lsf_table_end(&((struct lsf_hosts *)context)->table, err);
}

struct command lsf_hosts_command(struct lsf_hosts *hosts, bool uncondensed)
{
    static const char *const with_x[] = {"bhosts", "-w", "-X", NULL};
    static const char *const without_x[] = {"bhosts", "-w", NULL};
    hosts->table = (struct lsf_table){.headings = headings, .required = COLUMN_COUNT};
    return (struct command){.argv = uncondensed ? with_x : without_x,
                            .need = COMMAND_JUDGED,
                            .on_line = read_host,
                            .on_end = end_hosts,
                            .context = hosts};
}

static int read_group(void *context, char *line, struct error *err)
{
    (void)err;
    struct lsf_hosts *hosts = context;
    if (!hosts->has_group_header) {
        hosts->has_group_header = text_starts_with(line, "GROUP_NAME");
        hosts->has_no_groups |= strstr(line, NO_GROUPS) != NULL;
        return 0;
    }
    const char *name = text_next_word(&line, " \t");
    size_t known = hosts->group_names.count;
    if (name && intern_add(&hosts->group_names, name) == known) /* "( ADMIN )" may end the row */
        *APPEND(hosts->members, known) = arena_strndup(&hosts->arena, line, strcspn(line, "("));
    return 0;
}

struct command lsf_groups_command(struct lsf_hosts *hosts)
{
    static const char *const argv[] = {"bmgroup", "-w", "-r", NULL};
    return (struct command){
        .argv = argv, .need = COMMAND_JUDGED, .on_line = read_group, .context = hosts};
}

int lsf_groups_check(const struct lsf_hosts *hosts, const struct command *command,
                     struct error *err)
{
    if (hosts->has_no_groups || strstr(command->errors, NO_GROUPS))
        return 0;
    if (!command->answered)
        return command_failure(command, err);
    return hosts->has_group_header
               ? 0
               : fail(err, "bmgroup -w -r: found no header that starts with GROUP_NAME");
}

void lsf_hosts_free(struct lsf_hosts *hosts)
{
    intern_free(&hosts->names);
    intern_free(&hosts->group_names);
    free(hosts->nodes);
    free(hosts->members);
    arena_free(&hosts->arena);
}
