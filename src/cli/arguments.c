#include "cli/arguments.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/collect.h"
#include "base/task.h"
#include "base/text.h"
#include "config/file.h"

extern const struct cli_command command_status, command_nodes, command_ldif, command_xml,
    command_statuscmd, command_json, command_prometheus, command_send, command_snapshot,
    command_record, command_check, command_estimate, command_pending, command_backtest,
    command_learn, command_history, command_report;

/* In the order of the help. The first is the default. */
static const struct cli_command *const commands[] = {
    &command_status,  &command_nodes,      &command_ldif,    &command_xml,      &command_statuscmd,
    &command_json,    &command_prometheus, &command_send,    &command_snapshot, &command_record,
    &command_check,   &command_estimate,   &command_pending, &command_backtest, &command_learn,
    &command_history, &command_report,
};

#define DEFAULT_CONFIG "/etc/glueq.conf"
#define DEFAULT_STATE_DIR "/var/lib/glueq"

static const struct cli_option common_options[] = {
    [OPTION_CONFIG] = {"config", "FILE", "the configuration (" DEFAULT_CONFIG ", if it exists)"},
    [OPTION_BACKEND] = {"backend", "NAME", "pbs, slurm, lsf, sge or condor (the one on PATH)"},
    [OPTION_REPLAY] = {"replay", "DIR", "read a recording in place of the scheduler"},
    [OPTION_TIMEOUT] = {"timeout", "SECONDS",
                        "for the scheduler, and for each file that hangs (30)"},
    [OPTION_STATE_DIR] = {"state-dir", "DIR",
                          "where state is kept (" DEFAULT_STATE_DIR ", if it exists)"},
    [OPTION_NO_STATE] = {"no-state", NULL, "neither read nor write state"},
    [OPTION_HELP] = {"help", NULL, "explain glueq, or the command"},
    [OPTION_VERSION] = {"version", NULL, "print the version"},
    {0},
};

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0';
}

/* `word` is -name, --name or --name=value. */
static const struct cli_option *find_option(const struct cli_option *options, const char *word)
{
    if (options == common_options && (text_equal(word, "-c") || text_equal(word, "-h")))
        return &common_options[word[1] == 'c' ? OPTION_CONFIG : OPTION_HELP];
    const char *name = word + (word[1] == '-' ? 2 : 1);
    size_t length = strcspn(name, "=");
    for (; options && options->name; options++)
        if (strlen(options->name) == length && strncmp(options->name, name, length) == 0)
            return options;
    return NULL;
}

/* For use before the command is known. */
static const struct cli_option *find_any_option(const char *word)
{
    const struct cli_option *option = find_option(common_options, word);
    for (size_t i = 0; !option && i < COUNT_OF(commands); i++)
        option = find_option(commands[i]->options, word);
    return option;
}

static const struct cli_command *find_command(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (text_equal(word, commands[i]->name))
            return commands[i];
    return NULL;
}

/* What follows an unknown option may be its value, and counts only if it is a command. */
static char **find_command_word(char **argv)
{
    bool doubtful = false;
    while (*argv && (is_option(*argv) || (doubtful && !find_command(*argv)))) {
        const struct cli_option *option = is_option(*argv) ? find_any_option(*argv) : NULL;
        doubtful = is_option(*argv) && !option && !text_equal(*argv, "--");
        argv += option && option->value && !strchr(*argv, '=') && argv[1] ? 2 : 1;
    }
    return argv;
}

static int choose_command(const char *word, struct invocation *call)
{
    if ((call->command = find_command(word)))
        return 0;
    const char **names = xcalloc(COUNT_OF(commands) + 1, sizeof *names);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        names[i] = commands[i]->name;
    error_set(&call->error, "unknown command '%s'; did you mean '%s'?", word,
              text_nearest(word, names));
    free(names);
    return -1;
}

/* Moves *cursor to the value, if that is a word of its own. */
static int read_option(char ***cursor, struct arguments *arguments, struct invocation *call)
{
    const char *word = **cursor, *equals = strchr(word, '='), **value;
    const struct cli_option *option = find_option(common_options, word);
    if (option)
        value = &arguments->values[option - common_options];
    else if ((option = find_option(call->command->options, word)))
        value = &call->option_values[option - call->command->options];
    else
        return fail(&call->error, "unknown option '%s'; see glueq %s%s--help", word,
                    arguments->command_named ? call->command->name : "",
                    arguments->command_named ? " " : "");

    if (!option->value && equals)
        return fail(&call->error, "--%s takes no value", option->name);
    if (option->value && !equals && !(*cursor)[1])
        return fail(&call->error, "--%s needs a value: %s", option->name, option->value);
    *value = !option->value ? "" : equals ? equals + 1 : *++*cursor;
    return 0;
}

static int check_operands(struct invocation *call)
{
    const struct cli_command *command = call->command;
    if (call->operand_count > command->max_operands)
        return fail(&call->error, "unexpected argument '%s'; see glueq %s --help",
                    call->operands[command->max_operands], command->name);
    if (call->operand_count < command->min_operands)
        return fail(&call->error, "an argument is missing; see glueq %s --help", command->name);
    return 0;
}

int arguments_parse(char **argv, struct arguments *arguments, struct invocation *call)
{
    char **command_word = find_command_word(argv);
    if (*command_word && text_equal(*command_word, "help")) {
        arguments->values[OPTION_HELP] = "";
        argv = ++command_word;
    }
    arguments->command_named = *command_word != NULL;
    if (choose_command(*command_word ? *command_word : commands[0]->name, call) < 0)
        return -1;

    bool options_ended = false;
    for (char **word = argv; *word; word++) {
        if (word == command_word)
            continue;
        if (options_ended || !is_option(*word))
            *APPEND(call->operands, call->operand_count) = *word;
        else if (text_equal(*word, "--"))
            options_ended = true;
        else if (read_option(&word, arguments, call) < 0)
            return -1;
    }
    bool only_asks = arguments->values[OPTION_HELP] || arguments->values[OPTION_VERSION];
    return only_asks ? 0 : check_operands(call);
}

static int look_for(void *path, struct error *err)
{
    (void)err;
    return access(path, F_OK);
}

/* One that hangs does exist. */
static bool has_default_state_dir(void)
{
    struct error ignored;
    return task_run(look_for, (char *)DEFAULT_STATE_DIR, 0, &ignored) != -1;
}

/* A recording's figures must not reach the site's own state, unless the command line says so. */
static void choose_state_dir(const char *const *values, struct config *config)
{
    struct snapshot_config *snapshot = &config->snapshot;
    if (values[OPTION_STATE_DIR] && !values[OPTION_NO_STATE])
        snapshot->state_dir = values[OPTION_STATE_DIR];
    else if (values[OPTION_NO_STATE] || snapshot->no_state || config->scheduler.replay)
        snapshot->state_dir = NULL;
    else if (!snapshot->state_dir && has_default_state_dir())
        snapshot->state_dir = DEFAULT_STATE_DIR;
}

static int read_configuration(void *context, struct error *err)
{
    struct invocation *call = context;
    if (!call->config_path && (access(DEFAULT_CONFIG, F_OK) == 0 || errno != ENOENT))
        call->config_path = DEFAULT_CONFIG;
    return call->config_path ? config_read(call->config, call->config_path, err) : 0;
}

enum exit_status arguments_configure(const struct arguments *arguments, struct invocation *call)
{
    const char *const *values = arguments->values;
    struct config *config = call->config = collect_config_new();
    struct error *err = &call->error;

    int64_t timeout_s = config->scheduler.timeout_s;
    if (values[OPTION_TIMEOUT] &&
        setting_interval(NULL, arena_strdup(&config->arena, values[OPTION_TIMEOUT]), &timeout_s,
                         err) < 0)
        return usage_error(call, "--timeout: %s", err->message);
    call->config_path = values[OPTION_CONFIG];
    int result = task_run(read_configuration, call, timeout_s, err);
    if (result == TASK_HUNG)
        error_add_context(err, "cannot read %s",
                          call->config_path ? call->config_path : DEFAULT_CONFIG);
    if (result < 0)
        return result == TASK_HUNG ? EXIT_FAILED : EXIT_USAGE;

    if (values[OPTION_BACKEND] && config_choose_backend(config, values[OPTION_BACKEND], err) < 0)
        return usage_error(call, "--backend: %s", err->message);
    if (values[OPTION_TIMEOUT])
        config->scheduler.timeout_s = timeout_s;
    call->timeout_is_given = values[OPTION_TIMEOUT] != NULL;
    if (values[OPTION_REPLAY])
        config->scheduler.replay = values[OPTION_REPLAY];
    choose_state_dir(values, config);
    return EXIT_DONE;
}

static void add_options(struct buffer *out, const char *title, const struct cli_option *options)
{
    buffer_printf(out, "\n%s:\n", title);
    for (const struct cli_option *option = options; option->name; option++) {
        const char *letter = option == &common_options[OPTION_CONFIG] ? "-c, "
                             : option == &common_options[OPTION_HELP] ? "-h, "
                                                                      : "";
        char *form =
            xasprintf("%s--%s %s", letter, option->name, option->value ? option->value : "");
        buffer_printf(out, "  %-21s %s\n", form, option->help);
        free(form);
    }
}

void help_for_program(struct buffer *out)
{
    buffer_add_text(out, "Usage: glueq [OPTION...] [COMMAND]\n\n"
                         "Asks PBS, Slurm, LSF, Grid Engine or HTCondor how its queues are doing,\n"
                         "and publishes the answer in GLUE terms.\n\nCommands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        buffer_printf(out, "  %-11s %s\n", commands[i]->name, commands[i]->summary);
    add_options(out, "Options, before or after the command", common_options);
    buffer_add_text(out,
                    "\nExit status: 0 done, 1 the scheduler, a file or a destination failed,\n"
                    "2 wrong usage or configuration. See also glueq COMMAND --help, glueq(1).\n");
}

void help_for_command(struct buffer *out, const struct cli_command *command)
{
    const char *form = command->usage ? command->usage : "", *lead = "Usage:";
    do {
        int length = (int)strcspn(form, "\n");
        buffer_printf(out, "%6s glueq %s%s%.*s\n", lead, command->name, length ? " " : "", length,
                      form);
        form += length + (form[length] == '\n');
        lead = "";
    } while (*form);
    buffer_printf(out, "\n%s", command->description);
    if (command->options)
        add_options(out, "Options", command->options);
    add_options(out, "Options of every command", common_options);
}
