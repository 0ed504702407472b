#include "runner/zone.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "base/memory.h"
#include "base/text.h"

#define TZDATA_DIRECTORY "/usr/share/zoneinfo"

static bool is_utc(const char *zone)
{
    return !*zone || text_equal(zone, "UTC") || text_equal(zone, "GMT");
}

/* POSIX's form, as in CET-1CEST or <+0545>-5:45. */
static bool tells_its_offset(const char *zone)
{
    const char *offset = zone;
    if (*zone == '<' && strchr(zone, '>'))
        offset = strchr(zone, '>') + 1;
    else
        while (isalpha((unsigned char)*offset))
            offset++;
    return offset - zone >= 3 && isdigit((unsigned char)offset[*offset == '+' || *offset == '-']);
}

static bool is_in_tzdata(const char *zone)
{
    const char *directory = getenv("TZDIR");
    if (!directory || !*directory)
        directory = TZDATA_DIRECTORY;
    char *path = xasprintf("%s/%s", *zone == '/' ? "" : directory, zone);
    struct stat status;
    bool found = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    free(path);
    return found;
}

int zone_enter(const char *zone, struct error *err)
{
    const char *name = zone + (*zone == ':');
    if (!is_utc(name) && !tells_its_offset(name) && !is_in_tzdata(name))
        return fail(err, "the time zone '%.80s' is not in this machine's tzdata", zone);
    setenv("TZ", zone, 1);
    tzset();
    return 0;
}
