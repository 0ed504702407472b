/* The command line. */
#ifndef GLUEQ_METER_OPTIONS_H
#define GLUEQ_METER_OPTIONS_H

#include <stdint.h>

#include "apmon/address.h"

enum meter_action {
    METER_RUN,
    METER_CHECK,
    METER_HELP,
    METER_VERSION
};

/* Strings point into argv. What was not given is NULL, empty or 0. */
struct meter_options {
    enum meter_action action;
    char **argv, **command;
    int64_t interval_ms, log_limit_bytes;
    const char *log, *summary; /* patterns */
    struct apmon_address apmon;
    const char *apmon_password_file;
    int64_t cores, memory_bytes, walltime_s;
    const char *sysroot; /* goes before the paths of cgroup and network files */
};

extern const char meter_usage[];

/* Does not allocate, so it cannot end the program before the job has started. */
int meter_options_parse(int argc, char **argv, struct meter_options *options, struct error *err);

#endif
