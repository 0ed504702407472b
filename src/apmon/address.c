#include "apmon/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/number.h"

/* An interface may follow, as in fe80::1%eth0. */
static bool is_ipv6(const char *host)
{
    char bare[INET6_ADDRSTRLEN + 1];
    struct in6_addr ignored;
    snprintf(bare, sizeof bare, "%.*s", (int)strcspn(host, "%"), host);
    return inet_pton(AF_INET6, bare, &ignored) == 1;
}

/* The resolver would take a bare number, such as a port that lost its colon, for an address. */
static bool is_name(const char *host)
{
    for (const char *next = host; *next; next++)
        if (!isalnum((unsigned char)*next) && !strchr(".-_", *next))
            return false;
    return host[strspn(host, "0123456789")] != '\0';
}

static int malformed(const char *text, struct error *err)
{
    return fail(err, "'%.300s' is not HOST, HOST:PORT or [IPV6]:PORT", text);
}

int apmon_parse_address(const char *text, struct apmon_address *address, struct error *err)
{
    bool bracketed = *text == '[';
    bool ipv6 = bracketed || strchr(text, ':') != strrchr(text, ':');
    const char *host = text + bracketed;
    size_t length = strcspn(host, ipv6 ? "]" : ":");
    const char *rest = host + length;
    if (length >= sizeof address->host || (bracketed && *rest++ != ']') || (*rest && *rest != ':'))
        return malformed(text, err);

    snprintf(address->host, sizeof address->host, "%.*s", (int)length, host);
    if (!(ipv6 ? is_ipv6(address->host) : is_name(address->host)))
        return malformed(text, err);

    int64_t port = APMON_DEFAULT_PORT;
    if (*rest && (!parse_count(rest + 1, UINT16_MAX, &port) || port == 0))
        return fail(err, "the port in '%.300s' is not a number from 1 to 65535", text);
    address->port = (int)port;
    return 0;
}
