/* Sends ApMon messages over UDP. */
#ifndef GLUEQ_APMON_SENDER_H
#define GLUEQ_APMON_SENDER_H

#include <stdint.h>

#include "apmon/address.h"
#include "apmon/datagram.h"

struct apmon_sender {
    int fd;
    struct apmon_address address;
    struct apmon_header header;
    int64_t burst_start_ms;
    int burst_count;
};

/* Looks the host up, which takes as long as the resolver does. `password` may be NULL, and must
 * outlive the sender. After a failure there is nothing to close. */
int apmon_open(struct apmon_sender *sender, const struct apmon_address *address,
               const char *password, struct error *err);
/* Takes as many datagrams as the message needs, and sleeps when the listener would think them a
 * flood. Nothing is ever answered, so success says only that no refusal has come back. */
int apmon_send(struct apmon_sender *sender, const struct apmon_message *message, struct error *err);
void apmon_close(struct apmon_sender *sender);

#endif
