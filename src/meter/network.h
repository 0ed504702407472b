/* The node's traffic. Linux does not count it by job. */
#ifndef GLUEQ_METER_NETWORK_H
#define GLUEQ_METER_NETWORK_H

#include "base/buffer.h"
#include "base/intern.h"

enum traffic {
    RX_BYTES,
    RX_PACKETS,
    TX_BYTES,
    TX_PACKETS,
    TRAFFIC_COUNT
};

/* Starts zeroed. */
struct network {
    const char *sysroot;
    struct intern_table interfaces;
    double (*latest)[TRAFFIC_COUNT]; /* each interface's counters */
    double total[TRAFFIC_COUNT];     /* since it was opened; ABSENT with no interface */
};

void network_open(struct network *network, const char *sysroot, struct buffer *scratch);
void network_update(struct network *network, struct buffer *scratch);
void network_free(struct network *network);

/* The next interface in the text of /proc/net/dev, which it cuts up, or NULL. */
const char *parse_interface(char **text, double counters[TRAFFIC_COUNT]);

#endif
