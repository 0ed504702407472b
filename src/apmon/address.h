/* Where a MonALISA listener is. */
#ifndef GLUEQ_APMON_ADDRESS_H
#define GLUEQ_APMON_ADDRESS_H

#include "base/error.h"

#define APMON_DEFAULT_PORT 8884

struct apmon_address {
    char host[256]; /* without brackets; DNS allows 253 bytes */
    int port;
};

/* HOST, HOST:PORT, [IPV6], [IPV6]:PORT or a bare IPV6. Looks nothing up. */
int apmon_parse_address(const char *text, struct apmon_address *address, struct error *err);

#endif
