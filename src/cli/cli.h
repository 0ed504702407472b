/* What a command of glueq gets and gives. arguments.c lists the commands. */
#ifndef GLUEQ_CLI_CLI_H
#define GLUEQ_CLI_CLI_H

#include "base/buffer.h"
#include "pipeline/query.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1, /* the scheduler, a file or a destination */
    EXIT_USAGE = 2,  /* wrong usage or configuration */
};

struct cli_option {
    const char *name;  /* given as --name or -name */
    const char *value; /* its name in the help; NULL for a flag */
    const char *help;
};

#define CLI_OPTIONS_MAX 16

struct invocation {
    const struct cli_command *command;
    const char **operands;
    size_t operand_count;
    const char *option_values[CLI_OPTIONS_MAX]; /* see cli_value() */
    const char *config_path;                    /* NULL if there is no file */
    struct config *config;                      /* the file's, with the common options applied */
    bool timeout_is_given;                      /* as an option */

    /* main prints these once the command returns. A command that streams writes stdout itself. */
    struct buffer out;     /* dropped on failure... */
    bool print_on_failure; /* ...unless this is set */
    struct warnings warnings;
    struct error error; /* set for any status but EXIT_DONE, unless the command has said why */
};

struct cli_command {
    const char *name;
    const char *summary;              /* a line for the list of commands */
    const char *usage;                /* what follows the name; several forms are several lines */
    const char *description;          /* for --help: lines of up to 80 columns, each ending in \n */
    const struct cli_option *options; /* ends in {0}; may be NULL */
    size_t min_operands, max_operands;
    enum exit_status (*run)(struct invocation *call);
};

/* The value of one of the command's options: "" for a flag, NULL if it was not given. */
const char *cli_value(const struct invocation *call, const char *name);

/* For `return usage_error(call, "...")`. */
#define usage_error(call, ...) (error_set(&(call)->error, __VA_ARGS__), EXIT_USAGE)

enum exit_status cli_status(enum outcome outcome);

/* query_run() for a command. Gives the exit status, and copies a failure to the call's error. */
enum exit_status cli_query(struct invocation *call, struct query_request request,
                           struct query_result *result);
/* The whole of a command that prints the format of its own name. */
enum exit_status cli_print(struct invocation *call);

/* The index of what --vo or --queue names, or NOT_FOUND without the option. False, with the
 * call's error, if there is no such thing. */
bool cli_choose_vo(struct invocation *call, uint32_t *vo);
bool cli_choose_queue(struct invocation *call, const struct cluster *cluster, uint32_t *queue);

/* One line on stderr, safe for a terminal: for a command that has several failures to tell. */
void cli_complain(const char *prefix, const char *message);

/* If stderr is a terminal, these replace its last line; "" clears it. */
void cli_show_progress(const char *text);
void cli_show_replay(size_t submitted, size_t job_count);

/* Whether stdout is a terminal that wants colour. */
bool cli_use_colour(void);

#endif
