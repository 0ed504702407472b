#include "meter/network.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "meter/kernel.h"

#define COLUMNS_EACH_WAY 8

const char *parse_interface(char **text, double counters[TRAFFIC_COUNT])
{
    for (char *line, *part[2]; (line = text_next_word(text, "\n"));) {
        if (text_split(line, ':', part, 2) < 2)
            continue;
        double column[COLUMNS_EACH_WAY + 2];
        for (size_t i = 0; i < COUNT_OF(column); i++) {
            const char *word = text_next_word(&part[1], " ");
            column[i] = word ? leading_count(word) : ABSENT;
        }
        counters[RX_BYTES] = column[0];
        counters[RX_PACKETS] = column[1];
        counters[TX_BYTES] = column[COLUMNS_EACH_WAY];
        counters[TX_PACKETS] = column[COLUMNS_EACH_WAY + 1];
        return text_trim(part[0]);
    }
    return NULL;
}

static bool is_hardware(const struct network *network, const char *name)
{
    char *path = xasprintf("%s/sys/class/net/%s/device", network->sysroot, name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

static char *read_table(const struct network *network, struct buffer *scratch)
{
    return kernel_read(scratch, "%s/proc/net/dev", network->sysroot);
}

static void choose_interfaces(struct network *network, bool hardware_only, struct buffer *scratch)
{
    char *text = read_table(network, scratch);
    double counters[TRAFFIC_COUNT];
    for (const char *name; (name = parse_interface(&text, counters));) {
        if (text_equal(name, "lo") || (hardware_only && !is_hardware(network, name)))
            continue;
        size_t index = intern_add(&network->interfaces, name);
        network->latest =
            xreallocarray(network->latest, network->interfaces.count, sizeof counters);
        memcpy(network->latest[index], counters, sizeof counters);
    }
}

void network_open(struct network *network, const char *sysroot, struct buffer *scratch)
{
    network->sysroot = sysroot;
    /* Bonds, bridges and VLANs count their cards' packets again. A container has no card. */
    choose_interfaces(network, true, scratch);
    if (network->interfaces.count == 0)
        choose_interfaces(network, false, scratch);
    for (size_t i = 0; i < TRAFFIC_COUNT; i++)
        network->total[i] = network->interfaces.count > 0 ? 0 : ABSENT;
}

void network_update(struct network *network, struct buffer *scratch)
{
    char *text = read_table(network, scratch);
    double counters[TRAFFIC_COUNT];
    for (const char *name; (name = parse_interface(&text, counters));) {
        uint32_t index = intern_find(&network->interfaces, name);
        for (size_t i = 0; index != NOT_FOUND && i < TRAFFIC_COUNT; i++) {
            /* A driver's counters start again when it is reloaded. */
            network->total[i] += larger(counters[i] - network->latest[index][i], 0);
            network->latest[index][i] = counters[i];
        }
    }
}

void network_free(struct network *network)
{
    intern_free(&network->interfaces);
    free(network->latest);
}
