#include "apmon/sender.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

/* By default the listener drops what exceeds 50 datagrams a second, and mails an alert. */
#define BURST_DATAGRAMS 45
#define BURST_MS 1000

/* A socket connected to the first usable address of the family, or -1 with errno. */
static int connect_family(const struct addrinfo *found, int family)
{
    for (; found; found = found->ai_next) {
        int fd = found->ai_family == family ? socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
        if (fd < 0)
            continue;
        if (connect(fd, found->ai_addr, found->ai_addrlen) == 0)
            return fd;
        int cause = errno;
        close(fd);
        errno = cause;
    }
    return -1;
}

static int fail_to_send(const struct apmon_address *address, int cause, struct error *err)
{
    return fail(err, "cannot send to %s port %d: %s", address->host, address->port,
                strerror(cause));
}

int apmon_open(struct apmon_sender *sender, const struct apmon_address *address,
               const char *password, struct error *err)
{
    char port[16];
    snprintf(port, sizeof port, "%d", address->port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICSERV};
    int problem = getaddrinfo(address->host, port, &hints, &found);
    if (problem)
        return fail(err, "cannot find host %s: %s", address->host,
                    problem == EAI_SYSTEM ? strerror(errno) : gai_strerror(problem));

    /* UDP cannot tell which address is listened on. IPv4 is the one that ApMon's library uses. */
    int fd = connect_family(found, AF_INET);
    if (fd < 0)
        fd = connect_family(found, AF_INET6);
    int cause = errno;
    freeaddrinfo(found);
    if (fd < 0)
        return fail_to_send(address, cause, err);

    *sender = (struct apmon_sender){
        .fd = fd,
        .address = *address,
        .header = {.password = password, .instance = (uint32_t)getpid()},
        .burst_start_ms = monotonic_ms(),
    };
    return 0;
}

static void pace(struct apmon_sender *sender)
{
    if (sender->burst_count++ < BURST_DATAGRAMS)
        return;
    poll(NULL, 0, ms_until(sender->burst_start_ms + BURST_MS));
    sender->burst_start_ms = monotonic_ms();
    sender->burst_count = 1;
}

static int send_datagram(struct apmon_sender *sender, const struct buffer *datagram,
                         struct error *err)
{
    pace(sender);
    int cause = 0;
    socklen_t size = sizeof cause;
    if (TEMP_FAILURE_RETRY(send(sender->fd, datagram->bytes, datagram->length, 0)) < 0)
        cause = errno;
    else /* a refusal by this host is known at once */
        getsockopt(sender->fd, SOL_SOCKET, SO_ERROR, &cause, &size);
    return cause ? fail_to_send(&sender->address, cause, err) : 0;
}

int apmon_send(struct apmon_sender *sender, const struct apmon_message *message, struct error *err)
{
    struct apmon_message rest = *message;
    struct buffer datagram = {0};
    int status = 0;
    while (rest.count > 0 && status == 0) {
        size_t taken;
        sender->header.sequence = sender->header.sequence % INT32_MAX + 1;
        status = apmon_encode(&sender->header, &rest, &datagram, &taken, err);
        if (status == 0)
            status = send_datagram(sender, &datagram, err);
        rest.parameters += taken;
        rest.count -= taken;
    }
    buffer_free(&datagram);
    return status;
}

void apmon_close(struct apmon_sender *sender)
{
    close(sender->fd);
    sender->fd = -1;
}
